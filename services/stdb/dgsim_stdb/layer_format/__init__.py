"""How rasters, polygons and networks are laid out when they are stored."""
