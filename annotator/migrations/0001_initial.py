import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django.db.models.expressions
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Benchmark",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("size", models.PositiveIntegerField(default=0)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="Embedding",
            fields=[
                ("key", models.UUIDField(primary_key=True, serialize=False)),
                ("vector", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Project",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "hold_minutes",
                    models.PositiveSmallIntegerField(
                        default=30,
                        help_text="How long a case stays with an expert after their page was last open.",
                        validators=[
                            django.core.validators.MinValueValidator(2),
                            django.core.validators.MaxValueValidator(1440),
                        ],
                    ),
                ),
                (
                    "skip_third_expert",
                    models.BooleanField(
                        default=False,
                        help_text="Settle a case when the first two experts name the same wrong step. No third vote could change that label.",
                    ),
                ),
                (
                    "gold_rate",
                    models.FloatField(
                        default=0.05,
                        help_text="The share of claims that get a hidden gold case, 0 to 1.",
                        validators=[
                            django.core.validators.MinValueValidator(0.0),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                    ),
                ),
                (
                    "gold_bar",
                    models.FloatField(
                        default=0.7,
                        help_text="The gold accuracy that an expert should reach, 0 to 1.",
                        validators=[
                            django.core.validators.MinValueValidator(0.0),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                    ),
                ),
                (
                    "qualification_cases",
                    models.PositiveSmallIntegerField(
                        default=0,
                        help_text="How many gold cases, with feedback, an expert must pass before real work. 0 for none.",
                        validators=[django.core.validators.MaxValueValidator(200)],
                    ),
                ),
                ("slug", models.SlugField(unique=True)),
                ("name", models.CharField(max_length=200)),
                ("guidelines", models.TextField(blank=True)),
                ("guidelines_version", models.PositiveIntegerField(default=0)),
                ("validation_share", models.FloatField(default=0.05)),
                ("bench_share", models.FloatField(default=0.1)),
                (
                    "round_settings",
                    models.JSONField(default=dict, help_text="What a new round's settings start from."),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("name", models.CharField(primary_key=True, serialize=False)),
                (
                    "queues",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(
                            choices=[("default", "Default"), ("models", "Models"), ("training", "Training")]
                        ),
                        size=None,
                    ),
                ),
                ("heartbeat", models.DateTimeField()),
                (
                    "machine",
                    models.JSONField(
                        default=dict, help_text="What a training worker's host has to train with."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="BenchmarkProblem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("statement", models.TextField()),
                (
                    "benchmark",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="problems",
                        to="annotator.benchmark",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField()),
                (
                    "handler",
                    models.CharField(help_text="The dotted path of the function that does the work."),
                ),
                ("params", models.JSONField(default=dict)),
                (
                    "queue",
                    models.CharField(
                        choices=[("default", "Default"), ("models", "Models"), ("training", "Training")],
                        default="default",
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("paused", "Paused"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="queued",
                    ),
                ),
                ("progress", models.FloatField(default=0)),
                ("stage", models.TextField(blank=True)),
                (
                    "checkpoint",
                    models.JSONField(default=dict, help_text="What a later attempt resumes from."),
                ),
                ("result", models.JSONField(null=True)),
                ("error", models.TextField(blank=True)),
                ("tokens", models.BigIntegerField(default=0, help_text="Output tokens drawn from models.")),
                ("token_cap", models.BigIntegerField(null=True)),
                (
                    "pilot",
                    models.BooleanField(
                        default=False, help_text="Pause after a few prompts, with an estimate."
                    ),
                ),
                ("attempt", models.PositiveIntegerField(default=0)),
                ("fruitless_attempts", models.PositiveSmallIntegerField(default=0)),
                ("worker", models.CharField(blank=True)),
                (
                    "heartbeat",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(),
                        help_text="While queued, when it was last sent.",
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="children",
                        to="annotator.job",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="annotator.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Chunk",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "solution_ids",
                    django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None),
                ),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="chunks", to="annotator.job"
                    ),
                ),
                (
                    "taken_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="annotator.job",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="JobLine",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField(blank=True)),
                ("data", models.JSONField(null=True)),
                ("at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="lines", to="annotator.job"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Member",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[("expert", "Expert"), ("reviewer", "Reviewer"), ("admin", "Admin")]
                    ),
                ),
                ("pseudonym", models.CharField()),
                ("active", models.BooleanField(default=True)),
                ("paused", models.BooleanField(default=False)),
                ("qualified", models.BooleanField(default=False)),
                ("simulated", models.BooleanField(default=False)),
                (
                    "subjects",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, default=list, size=None
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="memberships",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="members",
                        to="annotator.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Problem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.UUIDField(help_text="A hash of the normalized statement.")),
                ("statement", models.TextField()),
                ("reference_answer", models.TextField(blank=True, default="")),
                ("reference_solution", models.TextField(blank=True, default="")),
                ("subset", models.TextField(blank=True, default="")),
                (
                    "split",
                    models.CharField(
                        choices=[("train", "Train"), ("validation", "Validation"), ("bench", "Bench")]
                    ),
                ),
                ("trained_on", models.BooleanField(db_default=False, default=False)),
                (
                    "contaminated",
                    models.BooleanField(
                        db_default=False, default=False, help_text="Kept out of training and releases."
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="problems",
                        to="annotator.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Match",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("how", models.CharField()),
                ("similarity", models.FloatField()),
                (
                    "state",
                    models.CharField(
                        choices=[("open", "Open"), ("confirmed", "Confirmed"), ("cleared", "Cleared")],
                        default="open",
                    ),
                ),
                (
                    "decided_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "original",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="matches",
                        to="annotator.benchmarkproblem",
                    ),
                ),
                (
                    "problem",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="matches",
                        to="annotator.problem",
                    ),
                ),
                (
                    "twin",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="annotator.problem",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="matches",
                        to="annotator.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LanguageModel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(db_index=False, max_length=100)),
                (
                    "source",
                    models.TextField(help_text="A hub name, a folder, or the name that the endpoints serve."),
                ),
                (
                    "base",
                    models.TextField(
                        blank=True,
                        default="",
                        help_text="The hub name or folder of the weights that the endpoints serve.",
                    ),
                ),
                (
                    "weights",
                    models.TextField(
                        blank=True, help_text="A stored folder of trained weights, used for the source."
                    ),
                ),
                ("adapter", models.TextField(blank=True, help_text="A stored folder with a LoRA adapter.")),
                ("endpoints", models.JSONField(default=list)),
                ("api_key", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="language_models",
                        to="annotator.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[("expert", "Expert"), ("reviewer", "Reviewer"), ("admin", "Admin")],
                        default="admin",
                    ),
                ),
                ("note", models.CharField(blank=True, max_length=200)),
                ("digest", models.CharField(unique=True)),
                ("expires_at", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="invitations",
                        to="annotator.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="GuidelinesVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.PositiveIntegerField()),
                ("text", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="guidelines_versions",
                        to="annotator.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="CritiqueSet",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(choices=[("opv", "OPV"), ("mirror", "Mirror")])),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="critique_set",
                        to="annotator.job",
                    ),
                ),
                (
                    "critic",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="annotator.languagemodel",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="critique_sets",
                        to="annotator.project",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="benchmark",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="benchmarks", to="annotator.project"
            ),
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "actor",
                    models.CharField(help_text="A username or, for a command, the operating system's user."),
                ),
                (
                    "door",
                    models.CharField(choices=[("page", "Page"), ("rest", "REST"), ("command", "Command")]),
                ),
                ("action", models.CharField()),
                (
                    "details",
                    models.JSONField(default=dict, help_text="What was named. Never a secret or an answer."),
                ),
                (
                    "changes",
                    models.JSONField(
                        default=dict, help_text="The project's settings, each as [before, after]."
                    ),
                ),
                ("at", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="audit_entries",
                        to="annotator.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Release",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField()),
                ("folder", models.TextField(help_text="Where the storage keeps its files.")),
                ("checksums", models.JSONField(help_text="The SHA-256 of each file, by name.")),
                ("facts", models.JSONField(help_text="What its card says.")),
                (
                    "solution_ids",
                    django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None),
                ),
                (
                    "labels",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.SmallIntegerField(), size=None
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="release",
                        to="annotator.job",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="releases",
                        to="annotator.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Reminder",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "knows",
                    models.BooleanField(
                        default=False, help_text="That cases wait. Cleared when their queue empties."
                    ),
                ),
                ("sent_at", models.DateTimeField(null=True)),
                (
                    "member",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reminder",
                        to="annotator.member",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Round",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("budget", models.PositiveIntegerField()),
                (
                    "strategy",
                    models.CharField(
                        choices=[
                            ("uncertainty", "Uncertainty"),
                            ("random", "Random"),
                            ("calibration", "Calibration"),
                        ],
                        default="uncertainty",
                    ),
                ),
                (
                    "purpose",
                    models.CharField(
                        choices=[("train", "Train"), ("validation", "Validation"), ("bench", "Bench")],
                        default="train",
                    ),
                ),
                ("train", models.BooleanField(default=True)),
                ("settings", models.JSONField(default=dict)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("scoring", "Scoring"),
                            ("annotating", "Annotating"),
                            ("training", "Training"),
                            ("evaluating", "Evaluating"),
                            ("refreshing", "Refreshing"),
                            ("done", "Done"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="scoring",
                    ),
                ),
                ("paused", models.BooleanField(default=False)),
                (
                    "report",
                    models.JSONField(
                        default=dict, help_text="What each finished state found, under its name."
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        help_text="The job behind the present state.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="annotator.job",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rounds",
                        to="annotator.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Case",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("uncertain", "Uncertain"),
                            ("confident", "Confident"),
                            ("random", "Random"),
                            ("imported", "Imported"),
                        ]
                    ),
                ),
                ("consistency", models.FloatField(null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("agreed", "Agreed"),
                            ("disputed", "Disputed"),
                            ("flagged", "Flagged"),
                            ("compared", "Compared"),
                            ("adjudicated", "Adjudicated"),
                            ("excluded", "Excluded"),
                            ("closed", "Closed"),
                        ],
                        db_default="open",
                        default="open",
                    ),
                ),
                ("subject", models.TextField(db_default="", default="")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("seat", "Seat"),
                            ("advice", "Advice"),
                            ("calibration", "Calibration"),
                            ("gold", "Gold"),
                            ("qualification", "Qualification"),
                        ],
                        db_default="seat",
                        default="seat",
                    ),
                ),
                ("wanted", models.SmallIntegerField(db_default=3, default=3)),
                ("taken", models.SmallIntegerField(db_default=0, editable=False)),
                (
                    "seen_by",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), db_default=[], editable=False, size=None
                    ),
                ),
                (
                    "votes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.IntegerField(), db_default=[], default=list, size=None
                    ),
                ),
                ("disputed", models.BooleanField(null=True)),
                ("reported", models.BooleanField(db_default=False, default=False)),
                ("note", models.TextField(db_default="", default="")),
                ("settled_at", models.DateTimeField(null=True)),
                (
                    "decided_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="cases",
                        to="annotator.project",
                    ),
                ),
                (
                    "round",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="cases",
                        to="annotator.round",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Solution",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "digest",
                    models.UUIDField(
                        help_text="A hash of the content, which makes a second import add nothing."
                    ),
                ),
                ("external_id", models.TextField(blank=True, default="")),
                (
                    "steps",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                ("step_count", models.PositiveSmallIntegerField(default=0)),
                (
                    "trace",
                    models.TextField(
                        blank=True, default="", help_text="The raw response, chain of thought included."
                    ),
                ),
                ("generator", models.TextField(blank=True, default="")),
                (
                    "source",
                    models.TextField(
                        blank=True, db_default="", default="", help_text="Where it came from, for credit."
                    ),
                ),
                ("final_answer", models.TextField(blank=True, db_default="", default="")),
                ("final_answer_correct", models.BooleanField(null=True)),
                (
                    "unfinished",
                    models.BooleanField(db_default=False, default=False, help_text="The trace was cut off."),
                ),
                (
                    "retired",
                    models.BooleanField(
                        db_default=False,
                        default=False,
                        help_text="Replaced or set aside, and never queued again.",
                    ),
                ),
                (
                    "problem",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="solutions",
                        to="annotator.problem",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="solutions",
                        to="annotator.project",
                    ),
                ),
                (
                    "replaces",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="replacement",
                        to="annotator.solution",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Rollout",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("copies", models.PositiveIntegerField()),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rollouts",
                        to="annotator.job",
                    ),
                ),
                (
                    "problem",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rollouts",
                        to="annotator.problem",
                    ),
                ),
                (
                    "solution",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rollouts",
                        to="annotator.solution",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Label",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("first_error", models.IntegerField()),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("agreed", "Agreed"),
                            ("adjudicated", "Adjudicated"),
                            ("imported", "Imported"),
                        ]
                    ),
                ),
                ("explanation", models.TextField(db_default="", default="")),
                ("ambiguous", models.BooleanField(db_default=False, default=False)),
                ("gold", models.BooleanField(db_default=False, default=False)),
                ("current", models.BooleanField(db_default=True, default=True)),
                ("split", models.CharField(editable=False, null=True)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "author",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "case",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="labels",
                        to="annotator.case",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="labels",
                        to="annotator.project",
                    ),
                ),
                (
                    "solution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="labels",
                        to="annotator.solution",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="KeptSample",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "asking",
                    models.UUIDField(help_text="The `asking_key` of the verifier that it was drawn for."),
                ),
                ("verdict", models.SmallIntegerField()),
                ("text", models.TextField()),
                ("source", models.TextField(help_text="The verifier or teacher that wrote it.")),
                ("hinted", models.BooleanField()),
                (
                    "solution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="kept_samples",
                        to="annotator.solution",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Finding",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("flagged", models.BooleanField()),
                ("step", models.SmallIntegerField(null=True)),
                ("reason", models.TextField()),
                (
                    "checked",
                    models.BooleanField(default=False, help_text="In the random sample that experts check."),
                ),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="findings",
                        to="annotator.job",
                    ),
                ),
                (
                    "solution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="annotator.solution"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Critique",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("fate", models.CharField()),
                ("text", models.TextField(blank=True)),
                ("verdict", models.IntegerField(null=True)),
                ("leak", models.TextField(blank=True)),
                ("sampled", models.BooleanField(default=False, help_text="Sent to the experts.")),
                ("held_at", models.DateTimeField(null=True)),
                ("sound", models.BooleanField(null=True)),
                ("note", models.TextField(blank=True)),
                (
                    "checker",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "set",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="critiques",
                        to="annotator.critiqueset",
                    ),
                ),
                (
                    "solution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="critiques",
                        to="annotator.solution",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="case",
            name="solution",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="cases", to="annotator.solution"
            ),
        ),
        migrations.CreateModel(
            name="Assignment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("seat", "Seat"),
                            ("advice", "Advice"),
                            ("calibration", "Calibration"),
                            ("gold", "Gold"),
                            ("qualification", "Qualification"),
                        ],
                        default="seat",
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("held", "Held"),
                            ("answered", "Answered"),
                            ("expired", "Expired"),
                            ("late", "Late"),
                            ("later", "Later"),
                            ("outside", "Outside"),
                            ("broken", "Broken"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        default="held",
                    ),
                ),
                ("held_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("expires_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("postponed", models.BooleanField(db_default=False, default=False)),
                ("draft", models.JSONField(null=True)),
                ("note", models.TextField(db_default="", default="")),
                ("first_error", models.IntegerField(null=True)),
                ("seconds", models.FloatField(db_default=0, default=0)),
                ("answered_at", models.DateTimeField(null=True)),
                (
                    "case",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="assignments",
                        to="annotator.case",
                    ),
                ),
                (
                    "cover",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="annotator.case",
                    ),
                ),
                (
                    "member",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="assignments",
                        to="annotator.member",
                    ),
                ),
                (
                    "solution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="assignments",
                        to="annotator.solution",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Summary",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.PositiveSmallIntegerField(default=1)),
                ("attempts", models.PositiveSmallIntegerField()),
                (
                    "complaint",
                    models.TextField(blank=True, help_text="What was wrong with the version before."),
                ),
                ("fault", models.CharField(blank=True)),
                ("rejected_text", models.TextField(blank=True)),
                ("drawn_at", models.DateTimeField(null=True)),
                ("faithful", models.BooleanField(null=True)),
                ("note", models.TextField(blank=True)),
                (
                    "drawn_for",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="summaries",
                        to="annotator.job",
                    ),
                ),
                (
                    "model",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="summaries",
                        to="annotator.languagemodel",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="summaries",
                        to="annotator.project",
                    ),
                ),
                (
                    "solution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="summaries",
                        to="annotator.solution",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=100)),
                (
                    "scope",
                    models.CharField(
                        choices=[("full", "Everything that I may do"), ("releases", "Fetch releases only")],
                        default="full",
                    ),
                ),
                ("digest", models.CharField(unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("file", models.FileField(blank=True, upload_to="uploads")),
                ("dataset", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="uploads",
                        to="annotator.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Verifier",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(db_index=False, max_length=100)),
                ("kind", models.CharField(choices=[("opv", "OPV"), ("mirror", "Mirror")], default="opv")),
                ("prompt", models.TextField(blank=True)),
                ("sampling", models.JSONField(default=dict)),
                ("with_reference", models.BooleanField(default=False)),
                (
                    "provenance",
                    models.JSONField(
                        default=dict, help_text="The data, settings and libraries that trained it."
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "job",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="verifier",
                        to="annotator.job",
                    ),
                ),
                (
                    "model",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="verifiers",
                        to="annotator.languagemodel",
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="children",
                        to="annotator.verifier",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="verifiers",
                        to="annotator.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="VerificationBatch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "key",
                    models.UUIDField(help_text="A hash of the rendered prompt and the sampling settings."),
                ),
                ("first", models.IntegerField()),
                (
                    "texts",
                    django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None),
                ),
                (
                    "finishes",
                    django.contrib.postgres.fields.ArrayField(base_field=models.CharField(), size=None),
                ),
                (
                    "tokens",
                    django.contrib.postgres.fields.ArrayField(base_field=models.IntegerField(), size=None),
                ),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "verifier",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="annotator.verifier",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="round",
            name="trained",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="round",
                to="annotator.verifier",
            ),
        ),
        migrations.AddField(
            model_name="round",
            name="verifier",
            field=models.ForeignKey(
                help_text="Whose votes chose the cases.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="annotator.verifier",
            ),
        ),
        migrations.CreateModel(
            name="Promotion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("undone", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "replaced",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="annotator.verifier",
                    ),
                ),
                (
                    "verifier",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="promotions",
                        to="annotator.verifier",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="project",
            name="current_verifier",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="annotator.verifier",
            ),
        ),
        migrations.CreateModel(
            name="PoolScore",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "verdicts",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.SmallIntegerField(null=True), size=None
                    ),
                ),
                (
                    "consistency",
                    models.FloatField(help_text="Null when under half of the outputs parsed.", null=True),
                ),
                (
                    "solution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pool_scores",
                        to="annotator.solution",
                    ),
                ),
                (
                    "verifier",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pool_scores",
                        to="annotator.verifier",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Evaluation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "split",
                    models.CharField(
                        choices=[("train", "Train"), ("validation", "Validation"), ("bench", "Bench")]
                    ),
                ),
                ("with_reference", models.BooleanField()),
                ("report", models.JSONField(help_text="As `misstep evaluate --json` prints it.")),
                (
                    "solution_ids",
                    django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None),
                ),
                (
                    "labels",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.SmallIntegerField(), size=None
                    ),
                ),
                (
                    "predictions",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.SmallIntegerField(null=True), size=None
                    ),
                ),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="evaluations",
                        to="annotator.job",
                    ),
                ),
                (
                    "verifier",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="evaluations",
                        to="annotator.verifier",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Assessment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sides", models.JSONField()),
                ("beta", models.FloatField()),
                ("tau", models.FloatField()),
                (
                    "comparison",
                    models.JSONField(help_text="Weighted and majority voting on the bench split.", null=True),
                ),
                (
                    "promoted_at",
                    models.DateTimeField(help_text="The latest is the project's Mirror verifier.", null=True),
                ),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="assessment",
                        to="annotator.job",
                    ),
                ),
                (
                    "verifier",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="assessments",
                        to="annotator.verifier",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("url", models.TextField()),
                ("secret", models.CharField()),
                (
                    "events",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(
                            choices=[
                                ("round.changed", "A round changes state"),
                                ("job.failed", "A job fails"),
                            ]
                        ),
                        size=None,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="webhooks",
                        to="annotator.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Work",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField()),
                ("seconds", models.FloatField()),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="annotator.project"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Annotation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("first_error", models.IntegerField()),
                ("explanation", models.TextField(db_default="", default="")),
                (
                    "tolerable",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.IntegerField(), db_default=[], default=list, size=None
                    ),
                ),
                ("seconds", models.FloatField(db_default=0, default=0)),
                ("guidelines_version", models.PositiveIntegerField(db_default=0, default=0)),
                ("current", models.BooleanField(db_default=True, default=True)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "assignment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="annotations",
                        to="annotator.assignment",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("current", True)),
                        fields=("assignment",),
                        name="annotation_one_current",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            ("first_error", -1), models.Q(("explanation", ""), _negated=True), _connector="OR"
                        ),
                        name="annotation_explains_an_error",
                    ),
                ],
            },
        ),
        migrations.AddIndex(
            model_name="problem",
            index=models.Index(
                fields=["project", "id"],
                include=("split", "subset", "contaminated"),
                name="problems_of_a_project",
            ),
        ),
        migrations.AddConstraint(
            model_name="problem",
            constraint=models.UniqueConstraint(fields=("digest", "project"), name="one_problem_a_statement"),
        ),
        migrations.AddConstraint(
            model_name="problem",
            constraint=models.CheckConstraint(
                condition=models.Q(("trained_on", False), ("split", "train"), _connector="OR"),
                name="trained_problems_are_not_held_out",
            ),
        ),
        migrations.AddConstraint(
            model_name="member",
            constraint=models.UniqueConstraint(fields=("project", "user"), name="one_role_a_project"),
        ),
        migrations.AddConstraint(
            model_name="member",
            constraint=models.UniqueConstraint(
                fields=("project", "pseudonym"), name="one_member_a_pseudonym"
            ),
        ),
        migrations.AddConstraint(
            model_name="match",
            constraint=models.UniqueConstraint(
                fields=("problem", "original", "twin"), name="one_match_a_pair", nulls_distinct=False
            ),
        ),
        migrations.AddConstraint(
            model_name="match",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("original", None), ("twin__isnull", False)),
                    models.Q(("original__isnull", False), ("twin", None)),
                    _connector="OR",
                ),
                name="a_match_has_one_other_side",
            ),
        ),
        migrations.AddConstraint(
            model_name="languagemodel",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="one_model_a_name"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("state__in", ["queued", "running"])), fields=["state"], name="live_jobs"
            ),
        ),
        migrations.AddConstraint(
            model_name="invitation",
            constraint=models.CheckConstraint(
                condition=models.Q(("project__isnull", False), ("role", "admin"), _connector="OR"),
                name="site_invitation_is_for_an_admin",
            ),
        ),
        migrations.AddConstraint(
            model_name="guidelinesversion",
            constraint=models.UniqueConstraint(fields=("project", "version"), name="one_text_a_version"),
        ),
        migrations.AddConstraint(
            model_name="benchmark",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="one_benchmark_a_name"),
        ),
        migrations.AddConstraint(
            model_name="release",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="one_release_a_name"),
        ),
        migrations.AddIndex(
            model_name="solution",
            index=models.Index(
                fields=["project", "id"],
                include=("problem", "step_count", "retired", "generator", "final_answer_correct"),
                name="solutions_of_a_project",
            ),
        ),
        migrations.AddIndex(
            model_name="solution",
            index=models.Index(
                condition=models.Q(("retired", False), ("step_count", 0)),
                fields=["project", "id"],
                include=("problem",),
                name="raw_traces",
            ),
        ),
        migrations.AddConstraint(
            model_name="solution",
            constraint=models.UniqueConstraint(fields=("problem", "digest"), name="one_solution_a_content"),
        ),
        migrations.AddConstraint(
            model_name="rollout",
            constraint=models.UniqueConstraint(
                fields=("job", "problem", "solution"), name="one_count_a_rollout", nulls_distinct=False
            ),
        ),
        migrations.AddIndex(
            model_name="label",
            index=models.Index(
                models.F("project"),
                django.db.models.expressions.CombinedExpression(
                    django.db.models.expressions.CombinedExpression(
                        models.F("solution"), "*", models.Value(2654435761)
                    ),
                    "%%",
                    models.Value(4294967296),
                ),
                condition=models.Q(("current", True), ("gold", True)),
                name="label_gold",
            ),
        ),
        migrations.AddConstraint(
            model_name="label",
            constraint=models.UniqueConstraint(
                condition=models.Q(("current", True)), fields=("solution",), name="label_one_current"
            ),
        ),
        migrations.AddConstraint(
            model_name="finding",
            constraint=models.UniqueConstraint(fields=("job", "solution"), name="one_finding_a_solution"),
        ),
        migrations.AddIndex(
            model_name="critique",
            index=models.Index(fields=["set", "fate", "id"], name="critique_by_fate"),
        ),
        migrations.AddIndex(
            model_name="critique",
            index=models.Index(
                condition=models.Q(("sampled", True)), fields=["set"], name="critique_sampled"
            ),
        ),
        migrations.AddConstraint(
            model_name="critique",
            constraint=models.UniqueConstraint(fields=("set", "solution"), name="one_critique_a_solution"),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("taken__lt", models.F("wanted"))),
                fields=["project", "-taken", "id"],
                name="case_queue",
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("taken__lt", models.F("wanted"))),
                fields=["project", "subject", "-taken", "id"],
                name="case_queue_by_subject",
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("state", "open")), fields=["round", "id"], name="case_open"
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(
                    ("state__in", ["disputed", "flagged", "compared"]), ("reported", True), _connector="OR"
                ),
                fields=["project", "id"],
                name="case_in_review",
            ),
        ),
        migrations.AddConstraint(
            model_name="case",
            constraint=models.UniqueConstraint(fields=("round", "solution"), name="case_once_a_round"),
        ),
        migrations.AddConstraint(
            model_name="case",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "open")), fields=("solution",), name="case_open_once"
            ),
        ),
        migrations.AddIndex(
            model_name="assignment",
            index=models.Index(fields=["member", "state", "answered_at"], name="assignment_history"),
        ),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=models.UniqueConstraint(fields=("case", "member"), name="assignment_one_a_person"),
        ),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "held")), fields=("member",), name="assignment_one_held"
            ),
        ),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("case", None)), fields=("member", "solution"), name="assignment_gold_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("case", None), ("kind__in", ["gold", "qualification"])),
                    models.Q(("case__isnull", False), ("kind__in", ["seat", "advice", "calibration"])),
                    _connector="OR",
                ),
                name="assignment_gold_has_no_case",
            ),
        ),
        migrations.AddConstraint(
            model_name="summary",
            constraint=models.UniqueConstraint(
                condition=models.Q(("fault", "")), fields=("solution",), name="one_summary_a_solution"
            ),
        ),
        migrations.AddConstraint(
            model_name="summary",
            constraint=models.UniqueConstraint(
                condition=models.Q(("fault", ""), _negated=True),
                fields=("solution",),
                name="one_fault_a_solution",
            ),
        ),
        migrations.AddConstraint(
            model_name="summary",
            constraint=models.CheckConstraint(
                condition=models.Q(("faithful", None), ("drawn_for__isnull", False), _connector="OR"),
                name="judged_summaries_were_drawn",
            ),
        ),
        migrations.AddConstraint(
            model_name="verifier",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="one_verifier_a_name"),
        ),
        migrations.AddIndex(
            model_name="verificationbatch",
            index=models.Index(fields=["verifier", "key"], name="verifications_of_a_prompt"),
        ),
        migrations.AddConstraint(
            model_name="round",
            constraint=models.UniqueConstraint(fields=("project", "number"), name="one_round_a_number"),
        ),
        migrations.AddConstraint(
            model_name="round",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("purpose", "train"),
                    models.Q(("train", False), models.Q(("strategy", "uncertainty"), _negated=True)),
                    _connector="OR",
                ),
                name="held_out_rounds_are_random_and_never_train",
            ),
        ),
        migrations.AddConstraint(
            model_name="poolscore",
            constraint=models.UniqueConstraint(fields=("verifier", "solution"), name="one_score_a_solution"),
        ),
    ]
