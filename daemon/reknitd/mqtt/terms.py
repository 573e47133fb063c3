"""Brokers that offer less than we ask: no QoS 1, no retained messages, no will, a short session."""

from dataclasses import replace

from reknitd.mqtt.link import SESSION_SECONDS, BadLogin, Link, LinkError, Role, Terms, Unreachable
from reknitd.mqtt.options import BrokerOptions
from reknitd.mqtt.probe import visitor

BEST_FIRST = (Terms(1, True), Terms(1, False), Terms(0, True), Terms(0, False))


def open_with_will(options: BrokerOptions, role: Role) -> Link:
    """A broker turns away a will that is beyond its terms, before it has stated them; and 3.1.1 never does.

    So see whether it takes a client with no will, and then offer the will on ever lower terms. The best are offered
    again, since the first failure may have been an accident.
    """
    try:
        return Link.open(options, role)
    except (Unreachable, BadLogin):
        raise
    except LinkError:
        plain = Link.open(options, replace(role, will=None))
    plain.close(goodbye=True)
    for terms in [plain.terms] if plain.modern else BEST_FIRST:
        try:
            return Link.open(options, replace(role, terms=terms), modern=plain.modern)
        except Unreachable:
            raise
        except LinkError:
            continue
    return Link.open(options, replace(role, will=None))


def output_shortfalls(link: Link) -> list[str]:
    lacks = {
        "it takes only QoS 0, so a result can be lost between it and a subscriber": not link.terms.qos,
        "it retains nothing, so the status and discovery messages reach only those who listen": not link.terms.retain,
        "it takes no will, so the status stays online if reknit is killed": not link.role.will,
    }
    return [text for text, lacking in lacks.items() if lacking]


def input_shortfalls(link: Link) -> list[str]:
    lossy = [name for name, code in link.granted.items() if code.value == 0]
    lacks = [f"it grants only QoS 0, so it keeps nothing while reknit is away, for {', '.join(lossy)}"] if lossy else []
    return lacks + session_shortfalls(link)


def try_session(options: BrokerOptions) -> list[str]:
    """Ask for a session as the intake does, and end it by connecting again without one."""
    role = visitor()
    link = Link.open(options, replace(role, persistent=True))
    link.close(goodbye=True)
    Link.open(options, role).close(goodbye=True)
    return session_shortfalls(link)


def session_shortfalls(link: Link) -> list[str]:
    granted = getattr(link.limits, "SessionExpiryInterval", SESSION_SECONDS)
    if granted >= SESSION_SECONDS or not link.role.persistent:
        return []
    return [f"its session keeps readings for {granted} s while reknit is away, not for {SESSION_SECONDS // 86400} days"]
