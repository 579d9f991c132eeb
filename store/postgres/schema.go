package postgres

import "github.com/stilegate/stilegate/internal/pg"

const (
	part    = "store"
	channel = "stilegate"
)

// The kinds of step that stilegate_commit takes. A span runs from key up to value.
const (
	stepCheck  = iota // the span holds n entries, the newest of this version
	stepExpire        // the span expires in n microseconds, or never
	stepPut           // with n as above
	stepDelete
	stepEnd // of one update, whose checks come first
)

// The one row of stilegate_head puts commits in order. Notices go out at most
// every busyPoll, since each wakes every node, and a node that has just seen a
// change looks again by itself.
const format1 = `
CREATE TABLE stilegate_entries (key bytea PRIMARY KEY, version bigint NOT NULL, expires timestamptz, value bytea NOT NULL);
ALTER TABLE stilegate_entries ALTER value SET STORAGE EXTERNAL;
CREATE INDEX ON stilegate_entries (expires) WHERE expires IS NOT NULL;
CREATE TABLE stilegate_changes (seq bigint PRIMARY KEY, keys bytea[] NOT NULL);
CREATE TABLE stilegate_head (one boolean PRIMARY KEY DEFAULT true CHECK (one), seq bigint NOT NULL, noticed timestamptz NOT NULL);
INSERT INTO stilegate_head VALUES (true, 0, '-infinity');

CREATE FUNCTION stilegate_commit(kinds smallint[], keys bytea[], vals bytea[], ns bigint[], versions bigint[])
RETURNS boolean[] LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
	head stilegate_head;
	step record;
	moment timestamptz;
	expiry timestamptz;
	stands boolean := true;
	landed boolean[] := '{}';
	changed bytea[] := '{}';
BEGIN
	` + pg.Durable + `
	SELECT * INTO STRICT head FROM stilegate_head FOR UPDATE;
	head.seq := head.seq + 1;
	moment := clock_timestamp();
	FOR step IN SELECT * FROM unnest(kinds, keys, vals, ns, versions) AS s (kind, key, value, n, version) LOOP
		expiry := moment + nullif(step.n, 0) * interval '1 microsecond';
		IF step.kind = 4 THEN
			landed := landed || stands;
			stands := true;
		ELSIF NOT stands THEN
			CONTINUE;
		ELSIF step.kind = 0 THEN
			SELECT count(*) = step.n AND coalesce(max(version), 0) = step.version INTO stands FROM stilegate_entries
			WHERE key >= step.key AND key < step.value AND coalesce(expires > moment, true);
		ELSIF step.kind = 1 THEN
			UPDATE stilegate_entries SET expires = expiry WHERE key >= step.key AND key < step.value AND coalesce(expires > moment, true);
		ELSIF step.kind = 2 THEN
			INSERT INTO stilegate_entries VALUES (step.key, head.seq, expiry, step.value)
			ON CONFLICT (key) DO UPDATE SET version = excluded.version, expires = excluded.expires, value = excluded.value;
			changed := changed || step.key;
		ELSE
			DELETE FROM stilegate_entries WHERE key = step.key;
			changed := changed || step.key;
		END IF;
	END LOOP;
	IF cardinality(changed) = 0 THEN
		RETURN landed;
	END IF;

	-- Each commit sweeps more than it can add, so expired entries cannot pile up.
	DELETE FROM stilegate_entries WHERE key = ANY (ARRAY(
		SELECT key FROM stilegate_entries WHERE expires <= moment ORDER BY expires LIMIT 64 + cardinality(changed)));
	INSERT INTO stilegate_changes VALUES (head.seq, changed);
	IF head.seq % 256 = 0 THEN
		DELETE FROM stilegate_changes WHERE seq <= head.seq - 8192;
	END IF;
	IF moment NOT BETWEEN head.noticed AND head.noticed + interval '20 ms' THEN
		head.noticed := moment;
		NOTIFY ` + channel + `;
	END IF;
	UPDATE stilegate_head SET seq = head.seq, noticed = head.noticed;
	RETURN landed;
END $$;`
