"""What a subscriber's message must pass, and the refusals if it does not."""

from tocsin.actors.notifications.messages import Subscriber
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.refusals import Conflict, NotFound


def readable(state: Subscription | None, by: Subscriber, now: int) -> Subscription:
    if state is None or state.owner != by.owner:
        raise not_found()
    by.check_reading(state.scope, now)
    return state


def require_intact(state: Subscription, epoch: str) -> None:
    if epoch != state.epoch:
        raise stale_epoch()
    if state.lost:
        raise reset_required(state)


def not_found() -> NotFound:
    return NotFound("subscription_not_found", "you have no such subscription; subscribe")


def foreign_receipt() -> NotFound:
    return NotFound("receipt_not_found", "this subscription gave out no such receipt in this epoch")


def stale_epoch() -> Conflict:
    return Conflict("stale_epoch", "the subscription has been reset; read it for its epoch")


def reset_required(state: Subscription) -> Conflict:
    return Conflict(
        "reset_required", f"events were lost ({state.lost}); reset, then rebuild from the source"
    )
