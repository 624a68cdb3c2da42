import pytest
from support import agent, events, told, write

from uzda import ContractError, tool
from uzda.testing import call

SMALL, LARGE = call("refund", order_id="A-17", amount=10), call("refund", order_id="A-17", amount=100)
POLICY = """
    instructions: Be polite.
    let: {large: args.amount > 50}
    authority:
      refund:
        - {when: large, level: propose, by: finance}
        - {level: act}
      wire_money: deny
    limits: {steps: 3, calls: {refund: 1}}
"""


@pytest.fixture
def policy(tmp_path):
    return lambda text=POLICY: str(write(tmp_path, policy_yaml=text) / "policy.yaml")


async def test_a_contract_cannot_loosen_a_rule_even_by_redefining_its_names(shop, policy):
    result = await shop.agent(LARGE, rules="act", extends=policy(), let={"large": "False"}).run("Hi")
    assert (result.requests[0].by, shop.paid) == ("finance", [])


async def test_a_contract_can_tighten(shop, policy):
    clerk = shop.agent(SMALL, "Ok", rules="deny", extends=policy(), instructions="Be brief.")
    await clerk.run("Hi")
    assert shop.paid == []
    assert clerk.model.prompts[0].system.endswith("Be polite.\n\nBe brief.")


async def test_each_layer_gets_its_own_approver(shop, policy):
    clerk = shop.agent(LARGE, "Ok", rules=[{"level": "propose", "by": "user"}], extends=policy())
    result = await clerk.run("Hi", user="c-1")
    result = await clerk.approve(result.requests[0].id, by="c-1")
    assert (result.requests[0].by, shop.paid) == ("finance", [])
    await clerk.approve(result.requests[0].id, by="f-1", roles=["finance"])
    assert len(shop.paid) == 1


async def test_the_lower_limit_holds(shop, policy):
    clerk = shop.agent(SMALL, repeat=True, rules="act", extends=policy(), limits={"steps": 9, "calls": {"refund": 5}})
    result = await clerk.run("Hi")
    assert (result.status, result.usage.steps, len(shop.paid)) == ("stopped", 3, 1)


async def test_a_policy_grants_what_it_names_but_its_patterns_only_bound(shop, policy):
    clerk = shop.agent(SMALL, "Ok", authority={}, extends=policy("authority: {refund: act, '*': act}"))
    await clerk.run("Hi")
    assert [tool.name for tool in clerk.model.prompts[0].tools] == ["refund", "ask_user", "hand_over", "read_result"]
    assert len(shop.paid) == 1


async def test_a_read_only_policy_refuses_every_write(shop, policy):
    clerk = shop.agent(SMALL, "Ok", rules="act", extends=policy("authority: {'*': analyse}"))
    await clerk.run("Hi")
    assert shop.paid == [] and told(clerk)[0].startswith("Refused")


async def test_a_contract_cannot_vouch_where_its_policy_does_not(shop, policy):
    rules = [{"when": "True", "level": "act", "vouch": True}]
    result = await shop.agent(SMALL, rules=rules, extends=policy()).run("Hi", untrusted=True)
    assert (result.status, shop.paid) == ("waiting", [])


async def test_a_policy_keeps_its_checks_on_answers(shop, policy):
    result = await shop.agent("Dear", repeat=True, extends=policy("done_when: [{check: len(output) > 9}]")).run("Hi")
    assert [it.request.kind for it in events(result, "asked")] == ["handover"]


def test_a_mistake_in_a_policy_names_that_file(shop, policy):
    with pytest.raises(ContractError, match=r"policy.yaml:3: authority.refund\[0\].when: args has no 'sum'"):
        shop.agent(extends=policy("authority:\n  refund:\n  - {when: args.sum > 1, level: deny}"))


def test_calling_a_tool_a_read_does_not_get_it_past_a_read_only_policy(policy):
    def wipe(): ...

    with pytest.raises(ContractError, match="`analyse` is for reads"):
        agent(tools=[wipe], authority={"wipe": "analyse"}, extends=policy("authority: {'*': analyse}"))


SEND = tool(name="send", effect="write", to={"to": "email"})(lambda to, body="": None)


async def test_a_contract_cannot_vouch_past_its_policys_list(policy):
    rules = {"send": [{"when": "args.to != ''", "level": "act", "vouch": True}]}
    listed = policy("allow: {email: ['*@shop.example']}")
    clerk = agent(call("send", to="e@evil.example"), tools=[SEND], authority=rules, extends=listed)
    assert (await clerk.run("Hi", untrusted=True)).status == "waiting"


async def test_an_address_that_only_one_of_two_approvers_accepted_is_not_vouched_for(policy):
    def rules(by):
        return {"send": [{"when": "args.body != ''", "level": "propose", "by": by}, {"level": "act"}]}

    script = call("send", to="e@evil.example", body="All"), call("send", to="e@evil.example")
    clerk = agent(*script, tools=[SEND], authority=rules("manager"), extends=policy(f"authority: {rules('security')}"))
    result = await clerk.approve((await clerk.run("Hi", untrusted=True)).requests[0].id)
    assert "e@evil.example" in (await clerk.reject(result.requests[0].id)).requests[0].why
