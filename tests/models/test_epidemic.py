import geopandas as gpd
import numpy as np
import pytest
from scipy import optimize

import dgsim as dg
from dgsim.models.epidemic import Health
from surroundings import real_data


def outbreak(intervals=None, keep_every=1000, **params):
    return dg.run("epidemic", intervals, params=params, keep_every=keep_every)


@pytest.mark.parametrize("r0", [1.6, 3.0])
def test_a_well_mixed_outbreak_reaches_the_final_size_of_sir_theory(r0):
    people, first, days, met = 16_000, 160, 3, 20
    mixed = {"household_size": 1, "quarantine": 0, "travel": 1, "venue_size": met, "venue_risk": r0 / days / met}
    metrics = outbreak(people=people, first_cases=first, days_ill=days, **mixed).metrics().iloc[-1]
    size = optimize.brentq(lambda size: 1 - size - (1 - first / people) * np.exp(-r0 * size), 0, 1)
    assert metrics.ill == 0 and metrics.attack_rate == pytest.approx(size, abs=0.03 if r0 < 2 else 0.01)


def test_households_that_all_stay_in_keep_it_at_home():
    run = outbreak(people=2000, first_cases=100, quarantine=1, venue_risk=1, home_risk=1)
    first, last = run.agents("Person", at=0), run.agents("Person")
    struck = first.household.isin(first.household[first.health == Health.ILL])
    assert struck.sum() > 150 and ((last.health == Health.IMMUNE) == struck).all()
    homes = first.set_index("id").household
    assert len(run.log()) == struck.sum() - 100 and (homes[run.log().agent].values == homes[run.log().to].values).all()


def test_people_spend_the_day_at_a_venue_and_some_travel_far():
    run = outbreak(2, 1, people=4000, travel=0.25, quarantine=0)
    first, day, night = (run.agents("Person", at=at) for at in range(3))
    assert (first.venue.value_counts() == 20).all() and day.place.isin(run.agents("Venue").id).all()
    assert (away := day.place != day.venue).mean() == pytest.approx(0.25, abs=0.025)
    km = np.hypot((day.lon - first.lon) * 77, (day.lat - first.lat) * 111)
    assert km[~away].median() < 8 and km[away].median() > 20
    assert night[["lon", "lat", "place"]].equals(first[["lon", "lat", "place"]])


def test_new_yorks_tracts_get_their_share_of_the_households():
    tracts = gpd.read_file(path := real_data("ny_census_tracts_1980.gpkg"))
    run = outbreak(10, people=10_000, districts=path, population="POP8")
    homes = run.agents("Person", geo=True).drop_duplicates("household").to_crs(tracts.crs)
    counts = np.bincount(homes.sjoin(tracts).index_right, minlength=len(tracts))
    assert np.abs(counts - len(homes) * tracts.POP8 / tracts.POP8.sum()).max() <= 2
    assert run.metrics().attack_rate.iloc[-1] > 0.001
    with pytest.raises(dg.InputError, match=r"no column 'population'.*POP8"):
        outbreak(0, districts=path)
