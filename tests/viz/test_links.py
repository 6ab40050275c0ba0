"""Which links a frame holds, and where it says that they end."""

import numpy as np

import dgsim as dg
from dgsim_viz import frames
from viz.client import viewing


class Port(dg.Agent):
    pass


class Hub(Port):
    pass


class Route(dg.Link):
    source: dg.Ref["Port"]
    target: dg.Ref["Port"]
    tons: int


def test_of_very_many_links_a_share_is_drawn_with_its_own_ends_and_colours(tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "MOST_LINKS", 300)
    model, ends = dg.Model("ports", space=dg.Plane(100, 1)), np.random.default_rng(0).integers(100, size=(3000, 2))
    model.show(Route, color="tons")
    model.show(Hub)

    @model.setup
    def setup(world, params):
        world.spawn(Hub, 10, x=np.arange(10))
        world.spawn(Port, 90, x=np.arange(10, 100))
        world.spawn(Route, 3000, source=ends[:, 0], target=ends[:, 1], tons=np.arange(3000))

    with viewing(dg.run(model, 0, out=tmp_path / "run.dgsim").path) as viewer:
        frame = viewer.frame(0)
        picked = viewer.json(f"frames/0/Route/{frame.array('Route', 'rows', '<u4', 1)[7, 0]}")
    x = np.concatenate([frame.positions(name)[:, 0] for name, drawn in frame.types.items() if drawn["position"]])
    tons = frame.values("Route").astype(int)
    assert 290 < len(tons) < 310 and picked["fields"]["tons"] == tons[7]
    assert np.rint(x[frame.array("Route", "ends", "<u4", 2)]).tolist() == ends[tons].tolist()
