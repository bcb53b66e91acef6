"""The rules of labelling that span rows, and so need triggers."""

from django.db import migrations

# A case's `taken` and `seen_by` follow its assignments. The UPDATE locks the case, so two seats that arrive
# at once are counted one after the other, and the fourth is refused.
SEATS = """
CREATE FUNCTION count_assignment() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    live boolean;
    now_taken smallint;
BEGIN
    IF TG_OP <> 'INSERT' AND OLD.state NOT IN ('expired', 'late') THEN
        UPDATE annotator_case
        SET taken = taken - (OLD.state IN ('held', 'answered'))::int,
            seen_by = array_remove(seen_by, OLD.member_id)
        WHERE id = OLD.case_id;
    END IF;
    IF TG_OP <> 'DELETE' AND NEW.state NOT IN ('expired', 'late') THEN
        live := NEW.state IN ('held', 'answered');
        UPDATE annotator_case SET taken = taken + live::int, seen_by = seen_by || NEW.member_id
        WHERE id = NEW.case_id RETURNING taken INTO now_taken;
        IF live AND NEW.kind = 'seat' AND now_taken > 3 THEN
            RAISE check_violation USING MESSAGE = format('Case %s has three seats.', NEW.case_id);
        END IF;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER assignment_comes_or_goes AFTER INSERT OR DELETE ON annotator_assignment
FOR EACH ROW EXECUTE FUNCTION count_assignment();

CREATE TRIGGER assignment_changes AFTER UPDATE ON annotator_assignment FOR EACH ROW
WHEN (
    (OLD.case_id, OLD.member_id, OLD.kind) IS DISTINCT FROM (NEW.case_id, NEW.member_id, NEW.kind)
    OR OLD.state <> NEW.state AND (OLD.state, NEW.state) <> ('held', 'answered')
)
EXECUTE FUNCTION count_assignment();
"""

INDICES = """
CREATE FUNCTION check_annotation_index() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    steps int := (
        SELECT s.step_count FROM annotator_solution s
        WHERE s.id = (SELECT solution_id FROM annotator_assignment WHERE id = NEW.assignment_id)
    );
BEGIN
    IF NEW.first_error < -1 OR NEW.first_error >= steps
        OR 0 > ANY(NEW.tolerable) OR steps <= ANY(NEW.tolerable) THEN
        RAISE check_violation USING MESSAGE = 'An annotation names a step that its solution lacks.';
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER annotation_index BEFORE INSERT OR UPDATE OF first_error, tolerable, assignment_id
ON annotator_annotation FOR EACH ROW EXECUTE FUNCTION check_annotation_index();

CREATE FUNCTION check_label_index() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.first_error < -1
        OR NEW.first_error >= (SELECT step_count FROM annotator_solution WHERE id = NEW.solution_id) THEN
        RAISE check_violation USING MESSAGE = 'A label names a step that its solution lacks.';
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER label_index BEFORE INSERT OR UPDATE OF first_error, solution_id ON annotator_label
FOR EACH ROW WHEN (NEW.first_error <> -1) EXECUTE FUNCTION check_label_index();
"""

# A label's split is worked out whenever it is written, so the other two triggers have only to touch it.
SPLITS = """
CREATE FUNCTION find_label_split() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.split := (
        SELECT split FROM annotator_problem
        WHERE id = (SELECT problem_id FROM annotator_solution WHERE id = NEW.solution_id AND NOT retired)
    );
    RETURN NEW;
END $$;

CREATE TRIGGER label_split BEFORE INSERT OR UPDATE OF split, solution_id ON annotator_label
FOR EACH ROW EXECUTE FUNCTION find_label_split();

CREATE FUNCTION touch_labels() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_TABLE_NAME = 'annotator_solution' THEN
        UPDATE annotator_label SET split = NULL WHERE solution_id = NEW.id;
    ELSE
        UPDATE annotator_label SET split = NULL
        WHERE solution_id = ANY(ARRAY(SELECT id FROM annotator_solution WHERE problem_id = NEW.id));
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER problem_moves AFTER UPDATE OF split ON annotator_problem
FOR EACH ROW WHEN (OLD.split <> NEW.split) EXECUTE FUNCTION touch_labels();

CREATE TRIGGER solution_retires AFTER UPDATE OF retired ON annotator_solution
FOR EACH ROW WHEN (OLD.retired <> NEW.retired) EXECUTE FUNCTION touch_labels();
"""


class Migration(migrations.Migration):
    dependencies = [("annotator", "0001_initial")]

    operations = [
        migrations.RunSQL([SEATS], "DROP FUNCTION count_assignment CASCADE"),
        migrations.RunSQL([INDICES], "DROP FUNCTION check_annotation_index, check_label_index CASCADE"),
        migrations.RunSQL([SPLITS], "DROP FUNCTION find_label_split, touch_labels CASCADE"),
    ]
