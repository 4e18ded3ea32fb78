"""The worked providers, against mocks of their services."""

import json

from tests.schedulers.gateway import gateway
from tests.site import Site
from tests.stories.clouds import PROVIDERS, Maas, OpenStack
from tests.stories.evacuation_rig import fleet, story

SERVER = "9168b536-cd40-4630-b43f-b259807c6e87"


def test_maas_releases_and_deploys_a_host_and_a_refused_key_is_a_failed_attempt_that_shows_no_secret(tmp_path):
    consent = {"xid_79": ["reprovision", "restore"]}
    site = fleet(tmp_path, ["node-1", "node-2"], {}, mode="automatic", consent=consent, cooldown="30m")
    maas = Maas(install=site.hardware["node-1"].boot)
    with gateway(maas) as url:
        site.variables |= maas.variables(url)
        site.hosts["node-2"]["maas_api_key"] = "consumer:token:wrong-s3cret"
        site.set(xids={79: {"action": "reprovision"}})
        for host in site.hardware.values():
            host.xid(79)
        started = site.sweep("-vvv", status=2)
        site.sweep("--limit", "node-1", "-e", "maas_hostname=misspelt")
        site.sweep("--limit", "node-1")
        site.sweep("--limit", "node-1")

    assert maas.calls == [
        ("release", {"comment": ["gpufleet reprovisions it"]}),
        ("deploy", {"distro_series": ["ubuntu/noble"]}),
    ]
    assert "asked again at the next sweep, as the site's task 'Check that MAAS has one" in story(site, "node-1")
    assert site.record().attempts[-1].done_at
    assert "the site's task 'Call MAAS" in site.record("node-2").attempts[-1].failure
    assert site.state("node-2") == "awaiting_approval"
    assert "s3cret" not in started.stdout + started.stderr + story(site, "node-2")


def test_openstack_migrates_and_confirms_and_says_when_the_server_stayed(tmp_path):
    def call(file):
        said = "{{ said | default([]) + [[provider_done, provider_error]] }}"
        tasks = str(PROVIDERS / "openstack" / file)
        return [{"ansible.builtin.include_tasks": tasks}, {"ansible.builtin.set_fact": {"said": said}}]

    roomy, full = OpenStack(SERVER), OpenStack(SERVER, has_room=False)
    with gateway(roomy) as one, gateway(full) as other:
        given = {"provider_call": {"machine": {"uuid": SERVER.upper()}}, "provider_done": False, "provider_error": ""}
        site = Site(tmp_path, {"roomy": roomy.variables(one), "full": full.variables(other)}, given)
        show = {"ansible.builtin.debug": {"msg": "{{ inventory_hostname }}={{ said | to_json | replace('\"', '') }}"}}
        ran = site.play("-vvv", tasks=[*call("start.yml"), *call("poll.yml"), *call("poll.yml"), show])

    assert json.dumps(roomy.calls) == '[{"migrate": null}, {"confirmResize": null}]'
    assert "roomy=[[false, ], [false, ], [true, ]]" in ran.stdout
    assert "full=[[false, ], [false, Nova left it ACTIVE, not migrated]" in ran.stdout
    assert "s3cret" not in ran.stdout + ran.stderr
