"""What a target should be sent next, and when. Each kind of receiver has a planner of its own."""

from tocsin.actors.alerts.planners.alertmanager import AlertmanagerPlanner
from tocsin.actors.alerts.planners.base import Planner
from tocsin.actors.alerts.planners.pagers import PagerPlanner
from tocsin.actors.alerts.planners.people import PeoplePlanner
from tocsin.actors.alerts.planners.programs import ProgramPlanner
from tocsin.senders.notices import ALERTMANAGER, WEBHOOK, kind_of
from tocsin.senders.paging import pages


def planner_for(url: str) -> type[Planner]:
    if kind_of(url) == WEBHOOK:
        return ProgramPlanner
    if kind_of(url) in ALERTMANAGER:
        return AlertmanagerPlanner
    return PagerPlanner if pages(url) else PeoplePlanner
