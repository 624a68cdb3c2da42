import asyncio
import gc
import threading

import pytest
from support import agent, events, told

from uzda import Call, ToolError, UsageError, tool
from uzda.testing import call

PAY = call("pay", order="A-17")


class Bank:
    """Each attempt does what the next word of `plan` says."""

    def __init__(self, *plan, verify=False, **facts):
        self.plan, self.keys, self.paid, self.release = list(plan), [], [], threading.Event()

        @tool(**{"effect": "critical", "trusted": True, "timeout": 0.2} | facts)
        def pay(order: str, call: Call):
            self.keys.append(call.key)
            what = self.plan.pop(0) if self.plan else "pay"
            if "hang" in what:
                self.release.wait(20)
            if "pay" in what:
                self.paid.append(call.key)
            if "raise" in what:
                raise ConnectionError("reset")
            if "refuse" in what:
                raise ToolError("Declined.")
            return "receipt"

        if verify:
            pay.verify(verify if callable(verify) else lambda call: call.key in self.paid)
        self.tool = pay

    def agent(self, *script, **fields):
        return agent(
            *script or [PAY], "Ok", repeat=True, **{"tools": [self.tool], "authority": {"pay": "act"}} | fields
        )


async def test_without_verify_a_person_decides_and_the_request_never_expires():
    bank = Bank("pay raise")
    clerk = bank.agent(limits={"wait": 0.01})
    result = await clerk.run("Hi")
    await asyncio.sleep(0.02)
    (request,) = (await clerk.resume(result.run)).requests
    assert request.kind == "doubt"
    with pytest.raises(UsageError, match="Answer `done`"):
        await clerk.answer(request.id, "maybe")
    assert (await clerk.answer(request.id, "Done")).status == "done"
    assert len(bank.keys) == 1 and "confirmed" in told(clerk)[0]


async def test_approving_a_doubt_repeats_the_call_which_does_not_count_against_itself():
    bank = Bank("raise", once=["order"])
    rules = [{"when": "len(done.pay) == 0", "level": "act"}]
    budgets = [{"tool": "pay", "max": 1, "period": "1d"}]
    clerk = bank.agent(authority={"pay": rules}, limits={"calls": {"pay": 1}}, budgets=budgets)
    await clerk.approve((await clerk.run("Hi")).requests[0].id)
    assert told(clerk) == ["receipt"] and bank.keys[0] == bank.keys[1]


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({}, "waiting"),
        ({"limits": {"calls": {"pay": 1}}}, "done"),
        ({"authority": {"pay": [{"when": "len(done.pay) == 0", "level": "act"}]}}, "done"),
    ],
)
async def test_an_unresolved_call_counts_and_holds_up_the_next(fields, status):
    bank = Bank("raise")
    clerk = bank.agent(PAY, call("pay", order="B-2"), **fields)
    result = await clerk.reject((await clerk.run("Hi")).requests[0].id)
    assert (result.status, len(bank.keys)) == (status, 1)
    assert "not known whether" in told(clerk)[0]


async def test_an_unresolved_call_does_not_satisfy_done_when():
    clerk = Bank("raise").agent(done_when=[{"check": "len(done.pay) > 0"}])
    assert (await clerk.reject((await clerk.run("Hi")).requests[0].id)).requests[0].kind == "handover"


@pytest.mark.parametrize(("failures", "status"), [(2, "done"), (3, "waiting")])
async def test_an_idempotent_call_is_repeated_at_most_twice_with_one_key(failures, status):
    bank = Bank(*["raise"] * failures, idempotent=True)
    assert (await bank.agent().run("Hi")).status == status
    assert len(bank.keys) == 3 and len(set(bank.keys)) == 1


async def test_a_tool_error_on_a_repeat_does_not_clear_the_first_attempt():
    bank = Bank("pay raise", "refuse", "refuse", idempotent=True, once=["order"])
    assert (await bank.agent().run("Hi")).requests[0].kind == "doubt"
    await bank.agent().run("Hi")
    assert len(bank.paid) == 1


async def test_a_repeat_that_the_rules_now_refuse_is_not_reported_as_nothing():
    bank = Bank("pay raise", idempotent=True, verify=True)
    paid = tool(name="paid", effect="read")(lambda: len(bank.paid))
    clerk = bank.agent(tools=[bank.tool, paid], authority={"pay": [{"when": "paid() == 0", "level": "act"}]})
    assert events(await clerk.run("Hi"), "settled")[0].outcome == "done" and len(bank.keys) == 1


async def test_yes_from_verify_means_done():
    bank = Bank("pay raise", verify=True)
    assert (await bank.agent().run("Hi")).status == "done" and len(bank.keys) == 1


async def test_no_counts_only_after_the_timeout_and_allows_one_repeat():
    bank = Bank("raise", verify=True)
    result = await bank.agent().run("Hi")
    first, second = events(result, "intended")
    assert (result.status, len(bank.paid)) == ("done", 1) and second.at - first.at >= 0.2
    bank = Bank("raise", "raise", verify=True)
    assert (await bank.agent().run("Hi")).requests[0].kind == "doubt" and len(bank.keys) == 2


async def test_an_effect_that_lands_late_is_not_repeated():
    checks = iter([False, True])
    bank = Bank("raise", verify=lambda: next(checks))
    assert (await bank.agent().run("Hi")).status == "done" and len(bank.keys) == 1


async def test_a_claimed_result_that_verify_denies_has_failed_and_frees_its_claim():
    bank = Bank("lie", verify=True, once=["order"])
    clerk = bank.agent(PAY, PAY)
    await clerk.run("Hi")
    assert told(clerk)[0].startswith("Error: The tool reported success") and told(clerk)[1] == "receipt"


@pytest.mark.parametrize("verify", [lambda: 1 / 0, lambda: "yes", lambda: None])
async def test_a_verify_with_no_clear_answer_asks_a_person(verify):
    bank = Bank(verify=verify)
    clerk = bank.agent()
    await clerk.answer((await clerk.run("Hi")).requests[0].id, "done")
    assert told(clerk) == ["receipt"] and len(bank.keys) == 1


async def test_no_does_not_count_while_the_thread_lives():
    bank = Bank("hang pay", verify=True)
    result = await bank.agent().run("Hi")
    bank.release.set()
    assert "still be running" in result.requests[0].why and len(bank.keys) == 1


async def test_a_late_thread_that_ends_in_time_brings_its_result():
    bank = Bank("hang pay", timeout=1, verify=lambda: bool(bank.paid) or bool(bank.release.set()))
    clerk = bank.agent()
    await clerk.run("Hi")
    assert told(clerk) == ["receipt"] and len(bank.keys) == 1


async def test_the_next_owner_knows_of_a_thread_that_outlived_the_last():
    bank = Bank("hang pay", verify=True, timeout=0.5)
    clerk, seen = bank.agent(), []
    work = asyncio.create_task(clerk.run("Hi", watch=seen.append))
    while not bank.keys:
        await asyncio.sleep(0.001)
    work.cancel()
    await asyncio.wait([work])
    del clerk, work  # as where each request makes its own agent
    gc.collect()
    result = await bank.agent().resume(seen[0].run)
    bank.release.set()
    assert result.requests[0].kind == "doubt" and len(bank.keys) == 1


async def test_an_async_tool_whose_thread_outlives_its_timeout_is_not_repeated():
    bank = Bank("hang pay")

    @tool(effect="critical", timeout=0.1)
    async def pay(order: str, call: Call):
        return await asyncio.to_thread(bank.tool, order, call)

    pay.verify(lambda: bool(bank.paid))
    result = await bank.agent(tools=[pay]).run("Hi")
    bank.release.set()
    assert result.requests[0].kind == "doubt" and len(bank.keys) == 1


async def test_nothing_that_a_tool_raises_passes_for_success():
    class Abort(BaseException): ...

    async def pay(order: str):
        raise Abort

    assert (await Bank().agent(tools=[pay]).run("Hi")).requests[0].kind == "doubt"


async def test_the_repeat_of_a_call_in_doubt_cannot_be_edited():
    bank = Bank("pay raise", idempotent=True)
    tries = tool(name="tries", effect="read")(lambda: len(bank.keys))
    rules = [{"when": "tries() == 0", "level": "act"}, {"level": "propose"}]
    clerk = bank.agent(tools=[bank.tool, tries], authority={"pay": rules})
    (request,) = (await clerk.run("Hi")).requests
    assert "may have taken effect" in request.why
    with pytest.raises(UsageError, match="cannot change"):
        await clerk.approve(request.id, args={"order": "B-2"})


async def test_a_watcher_that_fails_does_not_break_off_a_payment():
    bank = Bank()
    result = await bank.agent().run("Hi", watch=lambda event: event.kind == "intended" and 1 / 0)
    assert (result.status, len(bank.paid)) == ("done", 1)
