from ..plugin_utils.stages.fabric import RoundStage


class ActionModule(RoundStage):
    pass
