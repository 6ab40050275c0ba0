import shutil
import signal

import geopandas as gpd
import networkx as nx
import numpy as np
import pytest

import dgsim as dg
from cli.command import reached, started, wait_for
from dgsim.models.flood import town
from dgsim.running.launch import Execution, resume_run
from dgsim.setup.model_lookup import bundled_models
from dgsim.watcher import Watcher
from dgsim_stdb.runfile.file import RunFile
from surroundings import real_data


@pytest.mark.parametrize("streets", [None, "helsinki.osm.pbf"])
def test_cars_keep_off_closed_streets_and_are_cut_off_where_networkx_finds_no_way(streets):
    run = dg.run("flood", params={"cars": 300, "streets": streets and real_data(streets)})
    edges, roads, cars = run.layer("streets"), run.agents("Street"), run.agents("Car")
    bands, transform, _ = run.layer("flood")
    column, row = np.floor(~transform @ (roads.lon.to_numpy(), roads.lat.to_numpy())).astype(int)
    assert roads.closed.tolist() == (bands[19, row.clip(0, 119), column.clip(0, 159)] > 0.3).tolist()

    for refresh in range(0, 150, 9):
        is_closed = run.agents("Street", refresh).closed.to_numpy()
        before, after = (run.agents("Car", at).edge.to_numpy() for at in (refresh, refresh + 3))
        has_left = (after != before) & (after != edges["reverse"].to_numpy()[before])
        assert not is_closed[after[has_left]].any()

    with RunFile.open(run.path) as file:
        shelters = file.spec().layers["streets"].goals["shelters"]
    graph = nx.DiGraph(edges[~run.agents("Street", 147).closed.to_numpy()][["end", "start"]].values.tolist())
    graph.add_nodes_from(shelters)
    joined = list(nx.multi_source_dijkstra_path_length(graph, shelters))
    on = edges.iloc[cars.edge]
    has_way = (on.end.isin(joined) | on.start.isin(joined) & (on["reverse"] >= 0)).to_numpy()
    assert cars.cut_off.tolist() == (~has_way & (cars.start <= 1490) & ~cars.safe).tolist()
    assert cars.cut_off.sum() > 20 and cars.safe.sum() > 100


def test_one_digest_through_a_kill_between_refreshes_and_with_its_files_gone(cluster, tmp_path):
    shutil.copy(bundled_models()["flood"], source := tmp_path / "mine.py")
    tags = {"highway": ["residential"] * 18, "oneway": ["no", "yes", "no"] * 6}
    gpd.GeoDataFrame(tags, geometry=town(8), crs=4326).to_file(tmp_path / "a.gpkg")
    expected = dg.run(source, 100, params={"cars": 200, "streets": tmp_path / "a.gpkg"}, threads=1)
    costs = [expected.agents("Street", at).cost for at in (30, 31)]
    assert not costs[0].equals(costs[1]), "at 31, streets have closed that are open until the next refresh"

    flags = "--set", "cars=200", "--set", "streets=a.gpkg", "--intervals", 92, "--keep-every", 31, "--pace", 20
    with started(tmp_path, "run", "mine.py", *flags, "--out", path := tmp_path / "killed.dgsim") as process:
        wait_for(process, lambda: reached(path) > 0)
    assert process.returncode == -signal.SIGKILL and reached(path) % 3
    source.unlink()
    (tmp_path / "a.gpkg").unlink()
    end = reached(path) + 8
    twin = dg.open(path).fork(reached(path), intervals=end, threads=3, out=tmp_path / "twin.dgsim")
    resume_run(path, Execution(end, cluster=True, chunk_size=150), Watcher())
    assert dg.open(path).digest() == twin.digest() == expected.digest(end)


def test_it_is_short():
    assert len(bundled_models()["flood"].read_text().splitlines()) < 80
