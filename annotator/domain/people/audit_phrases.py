"""What the audit log calls each change. A route that is missing here is still logged, under its own words."""

from collections.abc import Iterable

DOORS = {
    "Created the project": ["home", "projects"],
    "Changed the settings": ["settings", "home change", "quality rules", "rules change"],
    "Changed the guidelines": ["settings guidelines"],
    "Added a member or set a role": ["people add", "members"],
    "Removed a member": ["people remove", "members remove"],
    "Made an invitation": ["people invite", "invitations"],
    "Withdrew an invitation": ["invitations withdraw", "invitations remove"],
    "Accepted an invitation": ["join"],
    "Added a webhook": ["settings webhooks", "webhooks"],
    "Tested a webhook": ["settings webhooks test", "webhooks test"],
    "Removed a webhook": ["settings webhooks remove", "webhooks remove"],
    "Launched a round": ["rounds launch", "rounds", "round launch"],
    "Closed a round early": ["rounds close", "round close"],
    "Cancelled a round": ["rounds cancel", "round cancel"],
    "Paused a round": ["rounds pause", "round pause"],
    "Resumed a round": ["rounds resume", "round resume"],
    "Cancelled a job": ["jobs cancel"],
    "Paused a job": ["jobs pause"],
    "Resumed a job": ["jobs resume"],
    "Imported a file": ["imports", "imports uploads", "import"],
    "Made a release": ["releases", "release"],
    "Registered a verifier": ["verifiers", "new-verifier"],
    "Rolled a verifier back": ["verifiers rollback"],
    "Exported a verifier": ["verifiers export"],
    "Started training": ["training", "trainings", "train"],
    "Started training a solver": ["mirror solver", "solvers"],
    "Started critique synthesis": ["mirror synthesize", "critique-sets"],
    "Sent critiques to experts": ["mirror sets", "critique-sets sample"],
    "Started training on critiques": ["mirror sets train", "critique-sets train"],
    "Downloaded a training set": [
        "mirror sets .jsonl",
        "critique-sets .jsonl",
        "releases training-sets .jsonl",
    ],
    "Started an assessment": ["mirror", "assessments"],
    "Promoted a verifier": ["verifiers promote", "mirror assessments", "assessments promote"],
    "Registered a model": ["models"],
    "Started an evaluation": ["verifying", "evaluations"],
    "Started an audit": ["verifying audits", "audits"],
    "Started a vote": ["verifying votes", "votes"],
    "Used the playground": ["verifying playground", "verify"],
    "Started sampling": ["traces sampling", "samples", "sample"],
    "Started summarizing": ["traces", "summaries", "summarize"],
    "Drew a summary to check": ["traces draw", "summaries draw"],
    "Judged a summary": ["summaries faithfulness change"],
    "Had a summary redone": ["summaries redo"],
    "Started grading": ["pool grade", "solutions grade"],
    "Removed a benchmark": ["benchmarks remove"],
    "Checked for contamination": ["traces decontamination", "decontamination", "decontaminate"],
    "Decided on a match": ["matches", "matches change"],
    "Decided on a case": [
        "review",
        *(f"cases {verb}" for verb in ("adjudicate", "advice", "exclude", "dismiss", "refer")),
    ],
    "Corrected a label": ["review labels", "solutions labels"],
    "Changed a gold mark": ["review labels gold", "solutions gold change"],
    "Paused an expert": ["quality experts pause", "experts pause"],
    "Resumed an expert": ["quality experts resume", "experts resume"],
    "Queued an expert's cases again": ["quality experts requeue", "experts requeue"],
    "Set an expert's subjects": ["quality experts route", "experts subjects change"],
    "Signed in": ["sign-in"],
    "Changed their password": ["account password", "reset"],
    "Changed their email address": ["account email"],
    "Changed a user": ["users", "users change", "user"],
    "Made a token": ["account tokens", "tokens", "token"],
    "Revoked a token": ["account tokens revoke", "tokens remove"],
}
PHRASES = {door: phrase for phrase, doors in DOORS.items() for door in doors}


def phrase_action(door: str, buttons: Iterable[str] = ()) -> str:
    """`door` is a route's or a command's words. On a page with several forms, the button tells which."""
    keys = [*(f"{door} {button}" for button in buttons if button in ("add", "invite")), door]
    return next((PHRASES[key] for key in keys if key in PHRASES), door.capitalize())
