"""Locating faults in a made-up fabric, where a pair is slow if anything on its way is."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.pairing import (
    Measurement,
    Port,
    findings,
    next_round,
)
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.steps import Verdict


def fabric(*sizes, ports=("p0",)):
    """Hosts a1, a2… on the switch a, b1… on b, and so on."""
    hosts = [(f"{switch}{n + 1}", switch) for switch, size in zip("abcdefgh", sizes, strict=False) for n in range(size)]
    return [Port(host, name, 400, switch) for host, switch in hosts for name in ports]


def locate(ports, bad=(), only="", cannot_run=(), flukes=0):
    """`bad` has hosts (a1), ports (a1 p0), switches (a), uplinks (a^) and paths (ab). The first `flukes` runs miss."""
    results, rounds = [], 0
    while pairs := next_round(ports, results, only):
        rounds += 1
        hosts = [host for pair in pairs for host in (pair.server, pair.client)]
        assert len(hosts) == len(set(hosts))
        assert rounds < 40
        for pair in pairs:
            ends = (pair.server, pair.client)
            one, other = sorted(host[0] for host in ends)
            way = {*ends, one, other, *([f"{one}^", f"{other}^", one + other] if one != other else [])}
            for port in pair.ports:
                slow = {*way, *(f"{host} {port}" for host in ends)} & set(bad) or len(results) < flukes
                verdict = Verdict.ERROR if set(ends) & set(cannot_run) else Verdict.FAIL if slow else Verdict.PASS
                results.append(Measurement(ends, port, verdict))
    found = [each for each in findings(ports, results) if not only or only in each.hosts]
    named = {f"{f.kind} {' '.join(f.switches if f.kind == 'switch' else f.hosts or f.switches)}" for f in found}
    return named, rounds


SIXTEEN = fabric(4, 4, 4, 4)
HOSTS = [port.host for port in SIXTEEN]


def test_a_sound_fabric_takes_two_rounds_whatever_its_size():
    assert locate(SIXTEEN) == locate(fabric(*[32] * 8, ports=("p0", "p1", "p2"))) == (set(), 2)


@pytest.mark.parametrize("switch", ["", *"abcd"])
def test_among_16_hosts_any_bad_host_and_any_bad_switch_are_located(switch):
    for host in ["", *(host for host in HOSTS if host[0] != switch)]:
        found, rounds = locate(SIXTEEN, {host, switch})
        assert found == {f"{kind} {name}" for kind, name in (("host", host), ("switch", switch)) if name}
        assert rounds <= 4


CASES = {
    "an uplink": (SIXTEEN, ["b^"], {"uplink b"}),
    "an uplink, and a host behind it": (SIXTEEN, ["b^", "b1"], {"uplink b", "host b1"}),
    "one path": (SIXTEEN, ["ab"], {"path a b"}),
    "two switches have only a path": (fabric(4, 4), ["b^"], {"path a b"}),
    "bad hosts in every pair are not their switch": (SIXTEEN, ["a1", "a3"], {"host a1", "host a3"}),
    "one sound host clears its switch": (SIXTEEN, ["a1", "a2", "a3"], {"host a1", "host a2", "host a3"}),
    "two hosts cannot be told apart": (fabric(2), ["a1"], {"unclear a1 a2"}),
    "a third host decides": (fabric(3), ["a1"], {"host a1"}),
    "a lone host cannot be told from its switch": (fabric(1, 4), ["a1"], {"unclear a1"}),
    "one port of several": (fabric(4, ports=("p0", "p1")), ["a2 p1"], {"host a2"}),
    "a port at a rate of its own has no partner": ([*fabric(2), Port("a3", "p0", 200, "a")], [], {"untested a3"}),
    "no switch is blamed where none is named": ([Port(f"a{n}", "p0", 400) for n in "123"], ["a"], {"unclear a1 a2 a3"}),
}


@pytest.mark.parametrize(("ports", "bad", "expected"), CASES.values(), ids=list(CASES))
def test_what_is_found(ports, bad, expected):
    assert locate(ports, bad)[0] == expected


@pytest.mark.parametrize("ports", [fabric(2), SIXTEEN])
def test_a_miss_is_measured_once_more(ports):
    assert locate(ports, flukes=1)[0] == set()


def test_hosts_that_meet_again_change_ends():
    [pair] = next_round(fabric(2), [Measurement(("a1", "a2"), "p0", Verdict.FAIL)])
    assert (pair.server, pair.client) == ("a2", "a1")


def test_a_test_that_cannot_run_blames_nothing():
    assert locate(SIXTEEN, cannot_run=["b2"])[0] == {"untested b2"}


ONE_HOST = {
    "sound": ([], set(), 1),
    "a bad peer": (["a2"], set(), 2),
    "every neighbour bad": (["a2", "a3"], set(), 3),
    "itself": (["a1"], {"host a1"}, 4),
    "its switch": (["a"], {"switch a"}, 5),
}


@pytest.mark.parametrize(("bad", "expected", "most_rounds"), ONE_HOST.values(), ids=list(ONE_HOST))
def test_one_host_against_its_peers(bad, expected, most_rounds):
    found, rounds = locate(fabric(3, 2), bad, only="a1")
    assert found == expected
    assert rounds <= most_rounds


def test_hosts_that_are_away_are_left_alone():
    pairs = next_round(SIXTEEN, [], away={"a1", "b3"})
    assert len(pairs) == 6
    assert not {"a1", "b3"} & {host for pair in pairs for host in (pair.server, pair.client)}


@st.composite
def broken_fabrics(draw):
    ports = fabric(*draw(st.lists(st.integers(1, 6), min_size=1, max_size=4)), ports=("p0", "p1"))
    hosts = sorted({port.host for port in ports})
    parts = [*hosts, *(f"{host} p1" for host in hosts), *"abcd", "a^", "b^", "c^", "ab", "ac", "bc"]
    return ports, draw(st.sets(st.sampled_from(parts), max_size=6)), draw(st.sampled_from(["", "", *hosts]))


@settings(max_examples=200)
@given(broken_fabrics())
def test_whatever_is_broken_no_good_host_is_blamed_and_no_bad_one_passes(broken):
    ports, bad, only = broken
    found, _ = locate(ports, bad, only)
    bad_hosts = {part.split()[0] for part in bad if part[1:2].isdigit()}
    assert {each.split()[1] for each in found if each.startswith("host")} <= bad_hosts
    named = {word for each in found for word in each.split()[1:]}
    assert all(host in named or host[0] in named for host in bad_hosts if only in ("", host))


@given(st.lists(st.integers(4, 9), min_size=2, max_size=5), st.data())
def test_one_bad_host_on_each_switch_is_located_in_few_rounds(sizes, data):
    bad = {f"{switch}{data.draw(st.integers(1, size))}" for switch, size in zip("abcde", sizes, strict=False)}
    found, rounds = locate(fabric(*sizes), bad)
    assert found == {f"host {host}" for host in bad}
    assert rounds <= 4
