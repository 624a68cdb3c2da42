"""What an agent tells other agents of itself: its role and its goal, and none of its tools or rules."""

from urllib.parse import quote

from a2a import types as a2a
from a2a.server.request_handlers.response_helpers import agent_card_to_dict

from uzda.agent import Agent
from uzda.types import Json

_TAKEN = ["text/plain", "application/json", "application/pdf", "image/png", "image/jpeg", "image/gif", "image/webp"]


def card(agent: Agent, server: str) -> Json:
    contract, mask = agent.binding.terms.contract, agent.binding.mask
    url = f"{server}/agents/{quote(agent.name)}/a2a"
    inputs = f" A data part gives its inputs: {', '.join(contract.inputs.fields)}." if contract.inputs else ""
    skill = a2a.AgentSkill(id=agent.name, name=agent.name, description=mask(contract.goal) + inputs, tags=[agent.name])
    bearer = a2a.SecurityScheme(http_auth_security_scheme=a2a.HTTPAuthSecurityScheme(scheme="Bearer"))
    made = a2a.AgentCard(
        name=agent.name,
        description=mask(contract.role),
        version=agent.binding.digest[:12],
        supported_interfaces=[
            a2a.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=it) for it in ("1.0", "0.3")
        ],
        capabilities=a2a.AgentCapabilities(streaming=True, push_notifications=False),
        security_schemes={"token": bearer},
        security_requirements=[a2a.SecurityRequirement(schemes={"token": a2a.StringList()})],
        default_input_modes=_TAKEN,
        default_output_modes=["application/json" if contract.output else "text/plain"],
        skills=[skill],
    )
    return agent_card_to_dict(made)
