"""Small invented tables in the shapes that well-known tools export."""

import json
import pickle
import re
import shlex

import pytest

from spa_core.errors import InputError
from spa_core.logs import AmbiguousTableError, Follower, table_head
from spa_core.logs.export import csv_text
from spa_core.logs.options import ReadOptions
from tests.logs.views import actions, rows, sessions

T = [f"2030-03-14 09:00:0{n}" for n in range(8)]
E = [1900000000 + n for n in range(8)]


def lines(*records):
    return "".join(json.dumps(each) + "\n" for each in records)


def by_user(log):
    """Each user's sessions, with one letter or word for each action."""
    found = {}
    for user, session, _, _, action in rows(log):
        found.setdefault(user, {}).setdefault(session, []).append(action)
    return {user: [" ".join(each) for each in named.values()] for user, named in found.items()}


def advised(error):
    """The first run of options that an error advises, as keywords."""
    run = re.search(
        r"(?:give|add|as in|such as) ((?:--[a-z-]+ (?:'[^']*'|[^\s(]+) ?)+)", str(error)
    )
    words = shlex.split(run[1].rstrip(" .,;"))
    return {flag[2:].replace("-", "_"): v for flag, v in zip(words[::2], words[1::2], strict=True)}


def ga4(name, at, visitor, session, user=None):
    return {
        "event_date": "20300314",
        "event_timestamp": str(E[at] * 10**6),
        "event_name": name,
        "event_params": [
            {"key": "page_title", "value": {"string_value": "Home"}},
            {"key": "ga_session_id", "value": {"string_value": None, "int_value": session}},
        ],
        "user_id": user,
        "user_pseudo_id": visitor,
        "user_first_touch_timestamp": "1800000000000000",
        "geo": {"state": "Ohio"},
        "items": [{"item_id": "i1"}, {"item_id": "i2"}],
    }


def amplitude(name, at, device, session, user=None):
    named = {"event_type": name, "user_id": user, "device_id": device, "session_id": session}
    return named | {"server_upload_time": T[7 - at], "event_time": T[at], "data": {}}


def snowplow(name, at, visitor, session):
    cells = ["shop", "web", T[7], T[7 - at], T[at], "unstruct"] + [""] * 125
    cells[15], cells[52], cells[123:127] = visitor, '{"a":"b"}', [session, T[at], "acme", name]
    return "\t".join(cells) + "\n"


PLAIN = {
    "GA4": (
        lines(
            ga4("b", 2, "p", 7, "ann"),
            ga4("a", 1, "p", 7),
            ga4("c", 1, "q", 7),
            ga4("d", 3, "q", 8),
        ),
        {"ann": ["a b"], "device q": ["c", "d"]},
    ),
    "Amplitude": (
        lines(
            amplitude("b", 1, "p", 5, "ann"),
            amplitude("a", 0, "p", 5),
            amplitude("c", 2, "q", -1),
            amplitude("d", 3, "r", -1),
        ),
        {"ann": ["a b"], "device q": ["c"], "device r": ["d"]},
    ),
    "Segment": (
        lines(
            {"type": "track", "event": "a", "anonymousId": "p", "userId": None, "timestamp": T[0]},
            {"type": "identify", "anonymousId": "p", "userId": "ann", "timestamp": T[1]},
            {"type": "track", "event": "b", "anonymousId": "p", "userId": "ann", "timestamp": T[2]},
            {"type": "track", "event": "c", "anonymousId": "q", "timestamp": T[3]},
        ),
        {"ann": ["a b"], "device q": ["c"]},
    ),
    "Segment batches": (
        lines(
            *(
                {"batch": [{"event": e, "userId": "u", "timestamp": T[n]}], "sentAt": T[7 - n]}
                for n, e in enumerate("ab")
            )
        ),
        {"u": ["a b"]},
    ),
    "Mixpanel": (
        lines(
            *(
                {"event": e, "properties": {"time": E[n], "distinct_id": "u", "$user_id": "x"}}
                for e, n in [("b", 1), ("a", 0)]
            )
        ),
        {"u": ["a b"]},
    ),
    "PostHog": (
        json.dumps(
            {
                "next": None,
                "results": [
                    {
                        "event": e,
                        "distinct_id": "u",
                        "timestamp": T[n],
                        "properties": {"$session_id": s},
                        "elements": [{"tag": "a"}],
                    }
                    for e, n, s in [("c", 2, "t"), ("b", 1, "s"), ("a", 0, "s")]
                ],
            }
        ),
        {"u": ["a b", "c"]},
    ),
    "PostHog CSV": (
        "event,properties,distinct_id\n"
        + "".join(f'{e},"{{""$session_id"": ""{s}""}}",u\n' for e, s in ["as", "bs", "ct"]),
        {"u": ["a b", "c"]},
    ),
    "Snowplow": (
        "collector_tstamp,derived_tstamp,event_name,user_id,domain_userid,domain_sessionid\n"
        f"{T[5]},{T[1]},b,,p,s\n{T[6]},{T[0]},a,,p,s\n{T[7]},{T[2]},c,,p,t\n",
        {"device p": ["a b", "c"]},
    ),
    "numbered activities": (
        f"CaseID,ActivityID,CompleteTimestamp\n1,8,{T[1]}\n1,3,{T[0]}\n2,3,{T[2]}\n",
        {"": ["3 8", "3"]},
    ),
    "an activity and its id": ("CaseID,ActivityID,Activity\n1,8,a\n1,3,b\n", {"": ["a b"]}),
    "prefixed process columns": (
        "eventID ,case concept:name,event concept:name,event time:timestamp\n"
        f"1,x,b,{T[1]}\n2,x,a,{T[0]}\n3,y,a,{T[2]}\n",
        {"": ["a b", "a"]},
    ),
    "the action twice": ("concept:name,Activity,case\na,a,1\nb,b,1\n", {"": ["a b"]}),
    "a time under any name": (f"Zeit,action\n{T[1]},b\n{T[0]},a\n", {"": ["a b"]}),
    "a date beside a time of day": (
        "event_date,event_time,action\n2030-03-15,08:00:00,c\n2030-03-14,10:00:00,b\n2030-03-14,09:00:00,a\n",
        {"": ["a b c"]},
    ),
    "a date beside a whole time": (
        f"date,time,action\n2030-03-14,{T[1]},b\n2030-03-14,{T[0]},a\n",
        {"": ["a b"]},
    ),
    "a duration called time": (
        f"time,timestamp,action\n0.1,{E[1]},b\n0.7,{E[0]},a\n",
        {"": ["a b"]},
    ),
    "a header between spaces": (
        "user  action\nann   open file\nbob\tsave\nann quit\n",
        {"ann": ["open file quit"], "bob": ["save"]},
    ),
    "a date and time between spaces": (
        f"time user action\n{T[1]} u b\n{T[0]} u a\n",
        {"u": ["a b"]},
    ),
    "R's table": ('"user" "action"\n"1" "u" "a b"\n"2" "u" "c"\n', {"u": ["a b c"]}),
    "quotes that enclose nothing": ('user\taction\nu\t"a\nu\tb"\nu\tc\n', {"u": ['"a b" c']}),
    "a session named after its user": ("action,user_session\na,1\nb,2\n", {"": ["a", "b"]}),
    "dates and durations": (
        "date,Time Spent,action\n2030-03-14,9,a\n2030-03-14,2,b\n",
        {"": ["a b"]},
    ),
    "columns lined up with tabs": (
        "Start time\tActivity\t\tPlace\n-----\t----\t----\n"
        f"{T[1]}\t\tb\t\tBed\n{T[0]}\t\ta\tHall\n",
        {"": ["a b"]},
    ),
    "events under their ids": (
        json.dumps(
            {"log": {k: {"action": k, "ts": E[n]} for k, n in [("b", 1), ("a", 0)]}}, indent=1
        ),
        {"": ["a b"]},
    ),
    "the only user": ("user,action\nann,a\n,b\nNA,c\nann,d\n", {"ann": ["a b c d"]}),
    "no user at all": ("user,session,action\nNA,1,a\n,2,b\n", {"": ["a", "b"]}),
    "anonymous sessions": (
        "user,session,action\nNA,1,a\nNA,2,b\nann,2,c\nNan,3,d\nNA,4,e\n",
        {"session 1": ["a"], "ann": ["b c"], "Nan": ["d"], "session 4": ["e"]},
    ),
    "sessions numbered within users": (
        "user,session,action\nu,1,a\n,1,b\nv,1,c\n,1,d\n",
        {"u": ["a b"], "v": ["c d"]},
    ),
    "a list in each record": (
        lines(
            {
                "id": 1,
                "time": E[7],
                "steps": [{"action": "b", "ts": E[1]}, {"action": "a", "ts": E[0]}],
            },
            {"id": 2, "steps": []},
            {"id": 3, "steps": [{"action": "c", "ts": E[2]}]},
        ),
        {"": ["a b", "c"]},
    ),
    "lists in lists": (
        json.dumps(
            {
                "users": [
                    {
                        "user": u,
                        "visits": [{"hits": [{"action": a} for a in each]} for each in visits],
                    }
                    for u, visits in [("u", ["ab", "c"]), ("v", ["d"])]
                ]
            },
            indent=1,
        ),
        {"u": ["a b", "c"], "v": ["d"]},
    ),
    "a list of lists": (
        json.dumps([[{"action": "a"}, {"action": "b"}], [{"action": "c"}]]),
        {"": ["a b", "c"]},
    ),
    "lists under one key": (
        json.dumps({"buckets": {k: {"events": [{"action": a} for a in k]} for k in ("ab", "c")}}),
        {"": ["a b", "c"]},
    ),
    "one list of events among others": (
        json.dumps(
            {"tags": ["x"], "items": [{"id": 1}], "trajectory": [{"action": "a"}], "more": [[1]]}
        ),
        {"": ["a"]},
    ),
    "a list among single actions": (
        lines({"action": "a"}, {"action": ["x", "y"]}, {"action": "b"}),
        {"": ["a b"]},
    ),
}


@pytest.mark.parametrize(("content", "expected"), PLAIN.values(), ids=PLAIN)
def test_an_export_needs_no_options(read, content, expected):
    log = read(content)
    assert by_user(log) == expected
    assert rows(read("".join(csv_text(log)))) == rows(log)


def otto(session, *items):
    return {
        "session": session,
        "events": [{"aid": a, "ts": E[n] * 1000, "type": "clicks"} for n, a in enumerate(items)],
    }


RATINGS = [(1, 50, 4, E[2]), (2, 60, 3, E[0]), (1, 70, 5, E[1]), (2, 50, 1, E[3]), (3, 70, 2, E[4])]
RATED = {"1": ["70 50"], "2": ["60 50"], "3": ["70"]}


def ratings(separator):
    return "".join(separator.join(map(str, row)) + "\n" for row in RATINGS)


ADVISED = {
    **{f"ratings {each!r}": (ratings(each), RATED) for each in ["\t", "::", ",", " ", ";"]},
    "ratings under comments": ("% bip\n% 5 3 3\n" + ratings(" "), RATED),
    "MovieLens": ("userId,movieId,rating,timestamp\n" + ratings(","), RATED),
    "RecBole": (
        "user_id:token\titem_id:token\trating:float\ttimestamp:float\n" + ratings("\t"),
        RATED,
    ),
    "pairs": ("1 7\n1 8\n2 7\n", {"1": ["7 8"], "2": ["7"]}),
    "Yoochoose": (
        "1,2030-03-14T09:00:01.277Z,52,0\n1,2030-03-14T09:00:00.1Z,51,S\n2,2030-03-14T09:00:03.2Z,52,0\n",
        {"1": ["51 52"], "2": ["52"]},
    ),
    "check-ins": (
        "0\t2030-03-14T09:00:01Z\t30.2\t-97.7\t22\n0\t2030-03-14T09:00:00Z\t30.1\t-97.5\t21\n",
        {"0": ["21 22"]},
    ),
    "Diginetica": (
        "sessionId;userId;itemId;timeframe;eventdate\n1;NA;9;900;2030-03-14\n1;NA;8;20;2030-03-14\n2;NA;9;5;2030-03-15\n",
        {"": ["8 9", "9"]},
    ),
    "Snowplow's stream": (
        snowplow("b", 1, "p", "s") + snowplow("a", 0, "p", "s") + snowplow("c", 2, "p", "t"),
        {"p": ["a b", "c"]},
    ),
    "OTTO": (lines(otto(0, 5, 6), otto(1, 6)), {"": ["5 6", "6"]}),
    "one line of OTTO": (lines(otto(0, 5, 6)), {"": ["5 6"]}),
    "Home Assistant": (
        f"entity_id,state,last_changed\nlamp,on,{T[0]}\nlamp,off,{T[2]}\ndoor,open,{T[1]}\n",
        {"": ["lamp door lamp"]},
    ),
    "Home Assistant's API": (
        json.dumps(
            [
                [{"entity_id": e, "state": "on", "last_changed": T[n]} for n in at]
                for e, at in [("lamp", (0, 2)), ("door", (1,))]
            ]
        ),
        {"": ["lamp door lamp"]},
    ),
    "ActivityWatch": (
        json.dumps(
            {
                "buckets": {
                    "afk": {"events": [{"timestamp": T[n], "data": {"idle": 1}} for n in range(3)]},
                    "window": {
                        "created": T[7],
                        "events": [
                            {"timestamp": T[n], "data": {"app": a}} for a, n in [("b", 1), ("a", 0)]
                        ],
                    },
                }
            }
        ),
        {"": ["a b"]},
    ),
    "two kinds of list": (
        json.dumps({"trajectory": [{"action": "a"}], "history": [{"action": "x"}]}),
        {"": ["a"]},
    ),
    "two kinds of list in each record": (
        lines(*[{"done": [{"action": "a"}], "planned": [{"action": "x"}]}] * 2),
        {"": ["a", "a"]},
    ),
    "lists of actions": (
        lines({"user": "u", "action": ["a", "b"]}, {"user": "u", "action": ["c"]}),
        {"u": ["a b", "c"]},
    ),
    "lists in cells": ("user,action\nu,\"['a', 'b']\"\nv,['c']\n", {"u": ["a b"], "v": ["c"]}),
}


@pytest.mark.parametrize(("content", "expected"), ADVISED.values(), ids=ADVISED)
def test_the_advice_for_an_ambiguous_table_works(read, write, content, expected):
    with pytest.raises(AmbiguousTableError) as refusal:
        read(content)
    assert table_head(write(content)).rows
    assert repr(pickle.loads(pickle.dumps(refusal.value))) == repr(refusal.value)
    options = advised(refusal.value)
    try:
        log = read(content, **options)
    except AmbiguousTableError as second:
        log = read(content, **options, **advised(second))
    assert (by_user(log), log.state) == (expected, None)


SENSORS = [
    ("K1", "ON", "Cook begin"),
    ("K2", "ON"),
    ("K1", "OFF"),
    ("T1", "21.5"),
    ("K2", "OFF", "Cook end"),
]


@pytest.mark.parametrize("gaps", [" ", "\t", " \t", ["\t", " ", "  "]])
@pytest.mark.parametrize("start", [0, 1])
def test_sensor_lines_keep_their_first_row_and_their_last_column(read, gaps, start):
    content = "".join(
        (gaps if isinstance(gaps, str) else gaps[n % 3]).join([*T[n].split(), *row]) + "\n"
        for n, row in enumerate(SENSORS[start:])
    )
    with pytest.raises(AmbiguousTableError, match=r"no header.*3 is K"):
        read(content)
    log = read(content, action_column="3,4")
    assert actions(log) == ["+".join(row[:2]) for row in SENSORS[start:]]
    assert (dict(log.columns)["time"], log.notes) == ("1 + 2", ())
    assert actions(read(content, action_column="5"))[-1] == "Cook end"


def test_a_first_row_may_start_like_a_comment(read):
    content = f"#12,{T[0]},a\n#12,{T[1]},b\n7,{T[2]},c\n"
    assert actions(read(content, action_column="3")) == ["a", "b", "c"]


def test_a_cell_of_the_first_row_is_no_column_name(read):
    with pytest.raises(InputError, match="no column is named '50'"):
        read(ratings("\t"), action_column="50")
    with pytest.raises(InputError, match="no column is named 'K1'"):
        read(f"{T[0]},K1\n{T[1]},K2\n", action_column="K1")


def test_a_first_row_of_words_is_data_if_they_recur_and_else_is_asked_about(read):
    assert actions(read("ann,open\nann,save\n", action_column="2")) == ["open", "save"]
    assert actions(read("who,n\nann,1\n", action_column="1")) == ["ann"]
    with pytest.raises(AmbiguousTableError, match="--header yes or --header no"):
        read("ann,open\nbob,save\n", action_column="2")
    assert actions(read("ann,open\nbob,save\n", action_column="2", header=False)) == [
        "open",
        "save",
    ]
    assert actions(read("ann,open\nbob,save\n", action_column="2", header=True)) == ["save"]
    assert actions(read("a~b,c\na~d,e\n", action_column="2", separator="~")) == ["b,c", "d,e"]


def test_candidates_that_differ_late_are_still_ambiguous(read):
    with pytest.raises(AmbiguousTableError, match="any of event, event_name"):
        read("event,event_name\n" + "view,view\n" * 20_000 + "unstruct,rate\n")


def test_dates_alone_keep_the_order_of_the_file_and_say_so(read):
    log = read("date,action\n2030-03-15,c\n2030-03-14,a\n2030-03-14,b\n")
    assert actions(log) == ["a", "b", "c"] and "dates without times" in log.notes[0]


def test_an_empty_role_comes_with_the_columns_that_could_fill_it(read):
    log = read("Ticket Nr.,Row id,Status,Agent\nT1,1,a,x\nT1,2,b,x\n", action_column="Status")
    assert log.empty_roles == ("user", "session", "time")
    assert log.lookalikes == {"session": ("Ticket Nr.",), "user": ("Agent",)}
    assert log.path.name == "log"


def test_events_of_nobody_are_skipped_with_a_way_to_keep_them(read):
    content = "user,action\nu,a\n,b\nv,c\n"
    log = read(content)
    assert (by_user(log), log.skipped) == ({"u": ["a"], "v": ["c"]}, 1)
    assert "--user-column none" in log.notes[0]
    assert sessions(read(content, user_column="none")) == [["a", "b", "c"]]


def test_a_followed_blank_user_is_filled_from_what_came_before(write):
    path = write("user,session,device_id,action\nu,1,p,a\nv,2,q,b\n")
    follower = Follower(path)
    with path.open("a") as file:
        file.write(",1,p,c\nNA,3,r,d\n")
    assert [(each.user, each.session) for each in follower.poll()] == [
        ("u", "1"),
        ("device r", "3"),
    ]
    follower.close()


def test_lists_can_be_named_in_several_ways(read):
    content = lines(otto(0, 5, 6), otto(1, 6))
    assert actions(read(content, action_column="aid,events.type"))[0] == "5+clicks"
    with pytest.raises(InputError, match=r"no column is named 'events'.*events\.aid"):
        read(content, action_column="events")
    people = json.dumps({"ann": [{"action": "a"}], "bob": [{"action": "b"}]})
    with pytest.raises(AmbiguousTableError, match=r"'\*\.action'"):
        read(people)
    assert sessions(read(people, action_column="*.action")) == [["a"], ["b"]]
    in_step = lines(*[{"items": [7, 8], "times": [E[1], E[0]]}] * 2)
    assert sessions(read(in_step, action_column="items", time_column="times")) == [["8", "7"]] * 2
    typed = "user_id:token\titem_list:token_seq\nu\t7 8\n"
    assert by_user(read(typed, action_column="item_list")) == {"u": ["7 8"]}
    assert len(read(typed, action_column="item_list")) == 2


@pytest.mark.parametrize(
    "table",
    [
        {"columns": ["user", "action"], "data": [["u", "a"], ["u", "b"]]},
        {"user": {"0": "u", "1": "u"}, "action": {"0": "a", "1": "b"}},
    ],
)
def test_json_that_is_not_by_records_is_refused(read, table):
    with pytest.raises(InputError, match='orient="records"'):
        read(json.dumps(table), "table.json")


@pytest.mark.parametrize("text", ["1 up\n2 down\n" * 3, "a::b\nc::d\n", "user login\nview page\n"])
def test_actions_of_several_words_are_no_table(read, text):
    assert actions(read(text)) == text.splitlines()


def test_long_lists_are_read_whole(read):
    buckets = {name: {"events": [{"action": name}] * 9000} for name in "ab"}
    assert sessions(read(json.dumps({"buckets": buckets}))) == [["a"] * 9000, ["b"] * 9000]


def test_folds_and_all_other_columns_can_be_kept(read):
    content = "case,fold,part,action,who\n1,2,x,a,p\n2,1,y,b,q\n"
    log = read(content, context_columns="all")
    assert (log.fold.values, list(log.context)) == (["2", "1"], ["part", "who"])
    assert read("".join(csv_text(log))).fold.values == ["2", "1"]
    assert read(content, fold_column="part").fold.values == ["x", "y"]
    late = read('{"action": "a"}\n' * 10_000 + '{"action": "b", "k": "v"}\n', context_columns="all")
    assert (late.context["k"].values, late.context["k"].codes.sum()) == (["", "v"], 1)


def test_the_start_of_a_table_can_be_read_alone(write, read):
    content = "a,b\n" + "1,x\n" * 100_000
    head = table_head(write(content), ReadOptions(user_column="b"), rows=2)
    assert (head.header, head.rows, head.roles) == (("a", "b"), (("1", "x"),) * 2, {"user": ("b",)})
    log = read(content, action_column="b", start_only=10)
    assert log.is_partial and len(log) < 100_000


def test_blank_sessions_are_counted(read):
    log = read("case,action\na,x\n,y\nb,x\n,z\n")
    assert sessions(log) == [["x"], ["y", "z"], ["x"]]
    assert "The session is blank in 2 of 4 events" in log.notes[0]


def test_an_object_centric_table_is_refused_until_it_has_a_session(read):
    content = "ocel:eid,ocel:activity,ocel:type:order\n1,pay,o1\n2,pay,o2\n"
    with pytest.raises(InputError, match=r"OCEL.*Flatten it"):
        read(content)
    assert sessions(read(content, session_column="ocel:type:order")) == [["pay"], ["pay"]]


@pytest.mark.parametrize("name", ["process", "dossier"])
def test_a_column_that_groups_the_rows_is_offered_as_the_session(read, name):
    rows = (f"p{n // 3},step {n % 3},clerk {n % 2}\n" for n in range(18))
    assert read(f"{name},activity,resource\n" + "".join(rows)).lookalikes == {"session": (name,)}


def test_a_persons_name_is_offered_as_the_user_and_not_as_the_action(read):
    content = "Profile Name,Title\nAnn,Hills\nBob,Boats\nAnn,Boats\n"
    with pytest.raises(InputError, match="such as --action-column Title"):
        read(content)
    assert read(content, action_column="Title").lookalikes["user"] == ("Profile Name",)


def test_what_an_event_is_about_is_offered_beside_its_type(read):
    rows = (f"{app},{kind}\n" for app in ("Mail", "Maps", "Notes") for kind in ("start", "stop"))
    assert read("app_name,event_type\n" + "".join(rows)).lookalikes["action"] == ("app_name",)


def test_columns_of_one_name_are_refused_only_if_they_differ(read):
    assert read("user,user,action\nann,ann,a\nbob,bob,b\n").users == ["ann", "bob"]
    content = "user,user,action\nann,x,a\nbob,x,b\n"
    with pytest.raises(InputError, match="--user-column 1 or 2"):
        read(content)
    assert read(content, user_column="2").users == ["x"]


def test_a_chat_is_one_session_however_its_messages_hold_the_calls(read):
    def chat(*turns):
        messages = [{"calls": [{"tool": name} for name in turn]} for turn in turns]
        return json.dumps({"messages": messages}) + "\n"

    log = read(chat("ab", "c") + chat("d", "ef"), action_column="messages.calls.tool")
    assert sessions(log) == [list("abc"), list("def")]


def test_spans_are_offered_by_name_and_ordered_by_their_start(read):
    spans = [
        {"traceId": "t", "name": name, "startTimeUnixNano": f"171042864{second}000000000"}
        for second, name in [(2, "query"), (1, "request")]
    ]
    content = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    name = "resourceSpans.scopeSpans.spans.name"
    with pytest.raises(InputError, match=f"--action-column {name}"):
        read(content)
    assert actions(read(content, action_column=name)) == ["request", "query"]
