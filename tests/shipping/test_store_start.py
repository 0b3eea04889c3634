"""What a store's users start from, and how its file remembers that."""

import pytest

from spa_core import FxL, InputError, Mixer, Store, learn_base, log_from_sessions
from spa_core.predictors.parameters import Parameter
from tests.shipping.stores import known, log_of, sql, teach


@pytest.fixture
def path(tmp_path):
    return tmp_path / "users.db"


@pytest.fixture(scope="module")
def base():
    return learn_base(log_of(range(5), 20), "mixer:rate=0.1,memory=8")


def trained(then, kind=FxL):
    return kind().learn_log(log_from_sessions([["open", then]] * 2))


def after_open(store, user):
    store.observe(user, "open", session="asking")
    return store.predict(user, session="asking")[0].action


def test_the_file_keeps_a_trained_predictor(path):
    Store(path, trained("edit")).learn("ann", "first")  # never closed, so she has only events
    for user in "bob", "cat":
        with Store(path, "fxl") as store:
            assert store.predict("stranger") == trained("edit").predict()
            assert after_open(store, "ann") == after_open(store, user) == "edit"


def test_other_training_is_for_new_users(path):
    with Store(path, trained("edit")) as running:
        running.learn("ann", "first")
        with Store(path, trained("find")) as store:
            assert (after_open(store, "ann"), after_open(store, "bob")) == ("edit", "find")
        assert after_open(running, "cat") == "find"


def test_a_running_store_takes_up_training_that_another_brings(path):
    with Store(path, "fxl") as running:
        Store(path, trained("edit")).learn("ann", "first")
        running.snapshot()
        assert after_open(running, "ann") == after_open(running, "bob") == "edit"


def test_a_running_store_leaves_alone_the_users_of_a_base_that_it_lacks(path, base):
    with Store(path) as running:
        Store(path, base=base).learn("ann", "first")
        with pytest.raises(InputError, match=base.id):
            running.learn("ann", "second")
    assert "build" in known(Store(path, base=base), "ann")


def test_a_first_base_takes_the_place_of_training_for_new_users(path, base):
    Store(path, trained("rare", Mixer)).learn("ann", "first")
    with Store(path, base=base) as store:
        assert "rare" in known(store, "ann")
        assert known(store, "bob").keys() == dict(base.new_user().predict(99)).keys()


def test_training_on_a_base_is_kept(path, base):
    Store(path, trained("rare", base.new_user)).close()
    with Store(path, base=base) as store:
        assert {"rare", "build"} <= known(store, "ann").keys()


def test_damaged_training_is_refused(path):
    Store(path, trained("edit")).close()
    sql(path, "DELETE FROM start")
    with pytest.raises(InputError, match="is damaged"):
        Store(path, "fxl")


@pytest.mark.parametrize(
    ("given", "changes"),
    [
        ("mixer", {}),
        (Mixer, {}),
        (Mixer(rate=0.2), {"rate": 0.2}),
        ("mixer:rate=0.05", {"rate": 0.05}),
    ],
)
def test_users_have_the_parameters_of_their_base_unless_others_are_given(
    path, base, given, changes
):
    alone = base.new_user(**changes)
    with Store(path, given, base) as store:
        for action in ["open", "edit", "mine", "open", "edit", "mine"]:
            store.learn("ann", action)
            alone.learn(action)
        assert store.predictor.params == alone.params
        assert store.predict("ann") == alone.predict()


def test_a_base_with_other_parameters_leaves_the_stores_as_they_are(path, base):
    Store(path, "mixer:rate=0.2").close()
    with Store(path, base=base) as store:
        assert store.predictor.params == Mixer(rate=0.2).params
    with Store(path, "mixer:rate=0.1", base) as store:
        assert store.predictor.params == Mixer(rate=0.1).params


def test_a_parameter_that_came_later_has_its_default(path, monkeypatch):
    class Counter(FxL):
        pass

    with Store(path, Counter(k=2)) as store:
        teach(store, "ann", "open edit open")
    later = Parameter("later", -1, -1, 1, 1, "The file does not know it.")
    monkeypatch.setattr(Counter, "parameters", (*FxL.parameters, later))
    with Store(path, Counter(k=2)) as store:
        assert store.predict("ann") == [("edit", 1.0)]
        assert store.predictor.params["later"] == -1
    with pytest.raises(InputError, match="learned with later=-1"):
        Store(path, Counter(k=2, later=1))
