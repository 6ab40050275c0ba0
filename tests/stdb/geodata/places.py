"""Layers and agents made the way that a model's setup gets them."""

import dgsim as dg

EARTH = dg.Earth()


def in_setup(work, space=EARTH, types=(), **layers):
    """What `work(world)` gives. Each layer is (kind, source) or (kind, source, options)."""
    model, results = dg.Model("probe", space=space), []
    for name, (kind, source, *options) in layers.items():
        getattr(model, kind)(name, source, **(options[0] if options else {}))
    for kind in types:
        model.show(kind)
    model.setup(lambda world, params: results.append(work(world)))
    dg.run(model, intervals=0)
    return results[0]


def layer(kind, source, space=EARTH, **options):
    return in_setup(lambda world: world.layers.it, space, it=(kind, source, options))


def loaded(kind, source, space=EARTH, **options):
    return in_setup(lambda world: (world.load(kind, source, **options), world.agents(kind))[1], space, [kind])
