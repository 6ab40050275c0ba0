"""What a random model gains last: `together` behaviours, cancels and grouped metrics."""

from textwrap import indent

TAME = ("energy", "wealth", "single", "half")


def grouped_metrics(model):
    dice = model.dice
    for number in range(dice.randint(0, 3)):
        name, kind = dice.one_of("Count", "Sum", "Mean", "Min", "Max"), model.any_type()
        arguments = [kind.name] + [f'"{dice.choice(kind.having("float", "int", "enum", "bool"))}"'] * (name != "Count")
        arguments += [*model.where(0.5, kind), f'by="{dice.choice(kind.having("int", "enum", "bool", "ref"))}"']
        yield f'model.metric("g{number}", dg.{name}({", ".join(arguments)}))'


def cancels(model, function_of):
    """A behaviour that cancels, and starts a handler that does. `function_of` begins the body of either."""
    dice = model.dice
    if not (model.handlers and dice.chance(0.8)):
        return
    me = dice.choice([*model.handlers.values()])
    for name, is_handler in (("on_reset", True), ("reset", False)):
        function, mine = function_of(model, me, set(), is_handler), [("me", me)]
        acts = [f"if {function.test(mine)}:\n    ctx.cancel({dice.choice([*model.handlers_of(me), 'on_reset'])})"]
        acts += [f"if {function.test(mine)}:\n    ctx.cancel({dice.choice(model.handlers_of(me))})"]
        acts += [function.schedule(mine)]
        acts += [] if is_handler else [function.claim(mine), "ctx.schedule(on_reset, h % 4 / 2 * ctx.dt)"]
        function.lines += dice.sample(acts, len(acts))
        options = f"{me.name}{', compiled=False' * (not function.is_compiled)}"
        yield f"@model.{'event' if is_handler else 'behavior'}({options})\n{function.text(name)}"


def together(model):
    """One that assigns has a stage of its own, so that it is in conflict with no other."""
    dice = model.dice
    for name, stage in dice.some_of([("muster", -1), ("poll", 0), ("sweep", 20)], 0, 2):
        me, other, every = model.any_type(), model.any_type(), dice.one_of(1, 1, 2)
        lines = [
            "n, h = len(us), (us.id % 101 + ctx.interval + us.energy.argsort(kind='stable').argsort())",
            "total = us.energy / 2 + ctx.rng.normal(0, 1, n) + np.cumsum(them.count)[-3:].sum() % 5",
            "theirs = them.id[h % len(them)] if len(them) else dg.NOBODY",
        ]
        acts = list(_effects(model, me)) + list(_assignments(model, me)) * bool(stage)
        lines += dice.some_of(acts, 3, 7)
        options = [me.name, f"dg.All({', '.join([other.name, *model.where(0.4, other)])})", *model.where(0.4, me)]
        options += [f"stage={stage}, every={every}, offset={dice.randrange(every)}, together=True"]
        yield f"@model.behavior({', '.join(options)})\ndef {name}(us, them, ctx):\n" + indent("\n".join(lines), "    ")


def _values(model, kind):
    """For each of some fields, an array that it can hold."""
    values = dict.fromkeys(TAME, "total") | dict.fromkeys(("count", "herd", "short", "big"), "h % 5 - 1")
    values |= {"friend": "us.friend[::-1]", "awake": "h % 2 == 0", "rank": "2 + h % 2 * 998"}
    values |= {"score": "np.where(h % 3, total, np.nan)", "taste": "ctx.rng.random((n, 3))", "mood": "h % 3 - 1"}
    values |= {"name": "np.array(['b', 'é', 'new'])[h % 3]"}
    return model.dice.some_of([(name, value) for name, value in values.items() if name in kind.fields], 1, 3)


def _assignments(model, me):
    for name, value in _values(model, me):
        yield model.dice.one_of(f"us.{name} = {value}", f"us.{name}[:] = {value}")
    yield "us.count[h % 3 == 0] += 1"
    if model.moves(me):
        yield f"us.{model.space.axes[0]} += (h % 3 - 1) * {model.dice.one_of(1, 7)}"


def _effects(model, me):
    dice = model.dice

    def mask():
        return dice.one_of("", ", mask=h % 2 == 0", ", mask=ctx.rng.random(n) < 0.3")

    def given(kind):
        return ", ".join(f"{name}={value}" for name, value in _values(model, kind))

    yield f"ctx.add({dice.one_of('us', 'us.friend', 'theirs')}, energy=total, count=1{mask()})"
    yield f"ctx.set(us, {given(me)}{mask()})"
    yield f"ctx.set(us.friend, {given(model.types['Animal'])}{mask()})"
    yield f"ctx.remove({dice.one_of('us', 'us.friend', 'theirs')}, mask=ctx.rng.random(n) < 0.08)"
    yield f'ctx.log("met", to={dice.one_of("us", "theirs", None)}, value=total{mask()})'
    if me.name != model.cells:
        room = f"(ctx.metrics.alive < {model.crowd} * ctx.params.scale) & (h % 4 == 0)"
        yield f"ctx.spawn({'us' if me.ends else dice.one_of('us', me.name)}, {given(me)}, mask={room})"
    for handler in dice.some_of(model.handlers_of(me), 1, 1):
        yield f"ctx.schedule({handler}, h % 3 * ctx.dt, value=total, mask=h % 4 == 1)"
        yield f"ctx.cancel({handler}{mask()})"
