import networkx as nx
import numpy as np
import pandas as pd
import pytest

import dgsim as dg
from cli.command import dgsim


class Person(dg.Agent):
    pass


class Dog(dg.Agent):
    pass


class Friend(dg.Link):
    source: dg.Ref["Person"]
    target: dg.Ref["Person"]
    weight: float = 1.0


def set_up(function, *more):
    """The world has the people 0, 1 and 2, and the dog 3."""
    model = dg.Model("friends")
    for kind in (Friend, *more):
        model.show(kind)

    @model.setup
    def setup(world, params):
        world.spawn(Person, 3)
        world.spawn(Dog)
        function(world)

    return dg.run(model, intervals=0)


def loaded(source, **options):
    return set_up(lambda world: world.load(Friend, source, **options)).agents(Friend).iloc[:, 1:].to_numpy().tolist()


def written(tmp_path, text):
    (path := tmp_path / "links.csv").write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("source,target,weight\n0,2,0.5\n2,1,3\n", {}),
        ("\ufeffSource;Target;Weight\r\nAnn;Zoë ;0,5\r\nZoë;NA;3\r\n", {"ids": {"Ann": 0, "NA": 1, "Zoë": 2}}),
        (
            "a,b,weight\n10,30,0.5\n30.0,020,3\n",
            {"ids": {10: 0, 20: 1, 30: 2}, "columns": {"source": "a", "target": "b"}},
        ),
        ("source,target,weight\n07,7,0.5\n7,1.5,3\n", {"ids": pd.Series([0, 1, 2], ["07", "1.5", "7"])}),
        ("source,target,weight\n2,0,0.5\n0,1,3\n", {"ids": np.array([2, 1, 0])}),
    ],
)
def test_an_edge_list_is_read_whatever_its_labels(tmp_path, text, options):
    assert loaded(written(tmp_path, text), **options) == [[0, 2, 0.5], [2, 1, 3]]


def test_a_graph_gives_a_link_for_each_edge():
    graph = nx.MultiDiGraph([((0, 0), (0, 1), {"weight": 2}), ((0, 0), (0, 1), {"weight": 3})])
    assert loaded(graph, ids={(0, 0): 2, (0, 1): 1}) == [[2, 1, 2], [2, 1, 3]]
    assert loaded(nx.path_graph(3)) == [[0, 1, 1], [1, 2, 1]]
    assert loaded(nx.empty_graph(3)) == []


def test_pairs_give_a_link_each():
    for pairs in ([(0, 1), (1, 2)], np.array([[0, 1], [1, 2]]), nx.path_graph(3).edges):
        assert loaded(pairs) == [[0, 1, 1], [1, 2, 1]]
    assert loaded([("Ann", "Bo")], ids={"Ann": 2, "Bo": 0}) == [[2, 0, 1]] and loaded([]) == []
    for wrong, message in ([(0, 1, 0.5)], "only pairs of ends"), ({(0, 1)}, "is a set"):
        with pytest.raises(dg.InputError, match=message):
            loaded(wrong)


def test_networkx_reads_the_links_back_from_a_table_or_an_export(tmp_path):
    graph = nx.Graph([(0, 1, {"weight": 0.1}), (1, 2, {"weight": 7.0})])
    run = set_up(lambda world: world.load(Friend, graph))
    dgsim(tmp_path, "export", run.path, tmp_path / "out.csv", "--type", "Friend")
    for table in (run.agents(Friend), pd.read_csv(tmp_path / "out.csv")):
        assert nx.utils.graphs_equal(nx.from_pandas_edgelist(table, edge_attr="weight"), graph)


@pytest.mark.parametrize(
    ("text", "ids", "message"),
    [
        ("source,target\n0,1\n1,\n", None, "row 3: the link has no target"),
        ("source,target\n0,3\n", None, "row 2: target must be the id of a Person, and agent 3 is a Dog"),
        ("source,target\nAnn,Bob\n", None, "'Ann' is not a number.* map them to agents' ids"),
        ("source,target\nAnn,Bob\n", {"Ann": 0}, "row 2: the target 'Bob' is not in ids="),
        ("source,target\nAnn,Ann\n,Ann\n", {"Ann": 0}, "row 3: 'source' is empty"),
        ("source,target\n1,1\n", {1: 0, " 1": 1}, "could be 1 or ' 1'"),
        ("source,target\n1,1\n", pd.Series([0, 1], [1, 1]), "has the label .*1.* twice"),
        ("source,target\n1,1\n", 5, "ids= maps the labels"),
        ("from,to\n0,1\n", None, "needs columns named source and target. Its columns are from, to"),
    ],
)
def test_a_bad_edge_list_is_refused_with_its_row(tmp_path, text, ids, message):
    with pytest.raises(dg.InputError, match=message):
        loaded(written(tmp_path, text), ids=ids)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda world: world.spawn(Friend, source=0), "row 0: the link has no target"),
        (lambda world: world.spawn(Friend, 2, source=[0, 4], target=1), "row 1: .* no agent has the id 4"),
        (lambda world: world.spawn(Friend, source=-2, target=1), "no agent has the id -2"),
        (lambda world: world.set(world.spawn(Friend, source=0, target=1), source=2), "source can't be changed"),
        (lambda world: world.load(Dog, nx.path_graph(2)), "Dog does not extend dg.Link"),
        (lambda world: world.spawn(dg.Link), "Link is not an agent type"),
    ],
)
def test_setup_refuses_a_bad_end(function, message):
    with pytest.raises(dg.InputError, match=message):
        set_up(function)


class Endless(dg.Link):
    source: dg.Ref["Person"]
    target: int


class Rivalry(dg.Link):
    source: dg.Ref["Friend"]
    target: dg.Ref["Friend"]


class Thing(dg.Agent, spatial=False):
    pass


class Hybrid(Friend, Thing):
    pass


class Road(Friend, spatial=True):
    pass


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (Endless, "must declare its target"),
        (Rivalry, "a link can't end at a link"),
        (Hybrid, "can extend only links"),
        (Road, "must agree on `spatial`"),
    ],
)
def test_a_class_that_is_no_proper_link_is_refused(kind, message):
    with pytest.raises(dg.InputError, match=message):
        set_up(lambda world: None, kind)
