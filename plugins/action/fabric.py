import time
from collections import defaultdict

from ..plugin_utils.core.fabric import summarise, why_not_free
from ..plugin_utils.spool import plain
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.fabric import Rounds, RoundStage


class ActionModule(RoundStage):
    def perform(self) -> Result:
        records, rounds = self.store.hosts(self.hosts), Rounds([], time.time())
        alike: dict[tuple[str, str], list[str]] = defaultdict(list)
        for host in self.hosts:
            if why := why_not_free(records[host]) if host in records else "No sweep has seen it.":
                rounds.left_alone[host] = why
            else:
                alike[records[host].model, records[host].zone].append(host)
        for (model, _), hosts in alike.items():
            group = self.group(model, hosts)
            rounds.left_alone |= dict.fromkeys(sorted(set(hosts) - set(group.hosts)), "It has no RDMA port.")
            rounds.groups += [group] if group.ports else []
        return self.advance(rounds) if rounds.groups else {"report": plain(summarise([], rounds.left_alone, 0))}
