"""What `label llm` prints."""

from embodied_core.labeling.llm.answers import EMPTY, FAILED, REFUSED, TOO_LONG, UNCLEAR
from embodied_core.labeling.llm.estimate import EMBODIED_SHARE, Bill, Estimate
from embodied_core.labeling.llm.gate import REQUEST_CAP, SPENDING_CAP
from embodied_core.labeling.llm.labeller import NO_MORE_MENTIONS, QUOTAS_MET
from embodied_core.mentions.mention import EMBODIED, NEUTRAL
from embodied_core.store.run import Manifest

_OTHER_OUTCOMES = {
    UNCLEAR: "unlabelled: the reply was neither yes nor no",
    EMPTY: "unlabelled: the reply was empty",
    REFUSED: "unlabelled: the server refused",
    FAILED: "unlabelled: every attempt failed; the same command tries them again",
    TOO_LONG: "unlabelled: the sentence is too long",
    "gold": "skipped as gold sentences",
    "not_sampled": "not sampled",
}
_GO_ON = "The labels so far are kept. Run it again to go on, or raise"


def show_labelling(manifest: Manifest) -> str:
    settings, counts = manifest.settings, manifest.balance["mentions"]
    limits, usage = settings["limits"], settings["usage"]
    lines = [
        f"{counts.get(label, 0):>10,}  {label} (quota {settings['quotas'][label]:,})"
        for label in (EMBODIED, NEUTRAL)
    ]
    lines += [f"{counts[name]:>10,}  {text}" for name, text in _OTHER_OUTCOMES.items() if counts.get(name)]
    bill = Bill(**usage | {"cost": None if limits["input_price"] is None else usage["cost"]})
    endings = {
        QUOTAS_MET: "The quotas are met.",
        NO_MORE_MENTIONS: "The corpus ran out before the quotas were met. The labels are kept.",
        REQUEST_CAP: f"Stopped at the cap of {limits['max_requests']:,} requests. {_GO_ON} --max-requests.",
        SPENDING_CAP: f"Stopped at the spending cap of {limits['max_cost']}. {_GO_ON} --max-cost.",
    }
    return "\n".join([*lines, f"This command: {_show_bill(bill)}.", endings[settings["stopped_by"]]])


def show_estimate(estimate: Estimate) -> str:
    quotas = f"the quotas of {estimate.quotas.embodied:,} embodied and {estimate.quotas.neutral:,} neutral"
    goal = f"To meet {quotas}" if estimate.meets_quotas else f"The whole corpus, short of {quotas}"
    lines = [
        "Dry run: nothing was sent or written. The first prompt:",
        *(f"\n[{message['role']}]\n{message['content']}" for message in estimate.first_prompt),
        f"\n{goal}: about {estimate.mentions:,} mentions, of which {estimate.cached:,} are cached.",
        f"In all:                     {_show_bill(estimate.in_all)}",
        f"Within this command's caps: {_show_bill(estimate.within_caps)}",
        f"This takes {EMBODIED_SHARE:.1%} of new answers as yes, 4 bytes as a token, and replies at their longest.",
    ]
    if estimate.in_all.requests and estimate.in_all.cost is None:
        lines.append("For the cost, add --input-price and --output-price.")
    return "\n".join(lines)


def _show_bill(bill: Bill) -> str:
    cost = "" if bill.cost is None else f", cost {bill.cost:,.4f}"
    return (
        f"{bill.requests:,} requests, {bill.prompt_tokens:,} input and "
        f"{bill.completion_tokens:,} output tokens{cost}"
    )
