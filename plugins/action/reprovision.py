from ..plugin_utils.core.steps import Task
from ..plugin_utils.stages.providers import OutsideStage


class ActionModule(OutsideStage):
    TASK = Task.REPROVISION
