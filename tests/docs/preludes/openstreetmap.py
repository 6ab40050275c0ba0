from docs.town import write_streets

write_streets("city.osm")
