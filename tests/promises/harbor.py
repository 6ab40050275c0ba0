"""The model of harbor.dgsim.gz, a run file of format 1 that every later dgsim must open. Never make that file again.

It was written with `python harbor.py`. A later format gets a file of its own.
"""

import enum

import shapely

import dgsim as dg


class Params(dg.Params):
    speed: float = dg.Param(1.0, gt=0, description="m/s")


class Load(enum.IntEnum):
    EMPTY = 0
    FULL = 1


class Boat(dg.Agent):
    name: str
    load: Load
    sailed: float
    soundings: dg.Vector = dg.zeros(2)


class Ferry(Boat):
    office: dg.Ref["Office"]


class Office(dg.Agent, spatial=False):
    bells: int
    is_open: bool = True


class Patch(dg.Agent):
    depth: float


LANES = [shapely.LineString([(27, 60), (27.01, 60), (27.01, 60.01)]), shapely.LineString([(27.01, 60), (27.02, 60)])]

model = dg.Model("harbor", space=dg.Earth(), dt=10, params=Params, intervals=4)
model.raster("depth", ([[1, 2], [3, 4]], (499_000, 6_651_000, 501_000, 6_653_000)), crs="EPSG:32635")
model.polygons("basins", [shapely.box(26.9, 59.9, 27.005, 60.1), shapely.box(27.005, 59.9, 27.1, 60.1)], crs=4326)
model.network("lanes", LANES, crs=4326, credit="Made up")
model.metric("sailed", dg.Sum(Boat, "sailed"))
model.metric("rung", dg.Logged("bell"))
model.show(Boat, color="load", label="name")
model.chart("bell")
model.gauge("rung")


@model.setup
def setup(world, params):
    world.spawn(Boat, 2, lon=[26.99, 27.01], lat=60.0, name=["Åland", "=1+1"])
    world.spawn(Ferry, lon=27.0, lat=60.01, name="Ferry", load=Load.FULL, office=world.spawn(Office)[0])
    world.cells(Patch, "depth")


@model.behavior(Boat, compiled=False)
def sail(me, ctx):
    me.sailed += ctx.params.speed * ctx.dt
    me.soundings = (ctx.layers.depth.at(me.lon, me.lat), ctx.layers.basins.find(me.lon, me.lat))


@model.event(Office, on_spawn=True, compiled=False)
def ring(me, ctx):
    me.bells += 1
    ctx.log("bell", value=me.bells)
    ctx.schedule(ring, 15)


@model.event(Office, label="Close", compiled=False)
def close(me, ctx):
    me.is_open = False


if __name__ == "__main__":
    import gzip
    from pathlib import Path

    from msgspec.structs import replace

    from dgsim_shared.modeling.model_source import collect_source, load_source

    here = Path(__file__)
    live = dg.start(load_source(replace(collect_source(here), folder=".")), seed=1, keep_every=2, paused=True)
    live.step(2)
    live.set_params(speed=2.0)
    live.set(0, load="FULL")
    live.spawn("Boat", lon=27.01, lat=60.01, name="Tug")
    live.remove(1)
    live.fire("Close")
    live.play()
    with here.with_suffix(".dgsim.gz").open("xb") as file:
        file.write(gzip.compress(live.wait().path.read_bytes(), mtime=0))
