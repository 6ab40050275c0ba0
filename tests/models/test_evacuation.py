import geopandas as gpd
import numpy as np
import shapely

import dgsim as dg
from dgsim.models.evacuation import town
from dgsim.running.launch import Execution, resume_run
from dgsim.watcher import Watcher


def test_everyone_reaches_a_shelter_along_the_streets_and_crowds_are_slower():
    run = dg.run("evacuation", params={"people": 300}, keep_every=20)
    metrics, walking = run.metrics(), run.agents("Person", at=20, geo=True)
    assert metrics.in_zone.iloc[[0, -1]].tolist() == [300, 0] and run.agents("Shelter").sheltered.sum() == 300
    assert metrics.clearance_time.iloc[-1] == metrics.time[metrics.in_zone > 0].max() + 10
    assert shapely.multilinestrings(town()).distance(walking.geometry.values).max() < 1e-7
    narrow = dg.run("evacuation", params={"people": 300, "width": 0.01}, keep_every=1000)
    assert np.mean(narrow.agents("Person").exposure) > 1.2 * np.mean(run.agents("Person").exposure)


def test_a_cluster_and_a_resume_need_no_file(cluster, tmp_path):
    gpd.GeoSeries(town(8), crs=4326).to_crs(32631).to_file(streets := tmp_path / "streets.gpkg")
    params = {"people": 300, "streets": streets}
    expected = dg.run("evacuation", 12, params=params).digest()
    run = dg.run("evacuation", 4, params=params, out=tmp_path / "run.dgsim")
    streets.unlink()
    resume_run(run.path, Execution(until=12, cluster=True, chunk_size=70), Watcher())
    assert run.digest() == expected
