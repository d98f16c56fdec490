package ledger

import (
	"errors"
	"regexp"
	"strings"

	"github.com/countersign/countersign/attest"
)

// migrations holds, for each version of the schema, what makes it from the one
// before. A released migration never changes, and none drops or renames a table.
// {key} is text ordered by its bytes.
var migrations = []string{`
CREATE TABLE schema_version (version {number} NOT NULL);
INSERT INTO schema_version VALUES (0);

CREATE TABLE log (idx {number} PRIMARY KEY, kind TEXT NOT NULL, id {key} NOT NULL UNIQUE, time {number} NOT NULL, hashes {bytes} NOT NULL);
CREATE TABLE journal (length {number} PRIMARY KEY, line {bytes} NOT NULL);
CREATE TABLE objects (id {key} PRIMARY KEY, data {bytes} NOT NULL);
CREATE TABLE state (name {key} PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE actions (
	id {key} PRIMARY KEY, actor {key} NOT NULL, progress {key} NOT NULL, since {number} NOT NULL, expires {number} NOT NULL,
	gateway TEXT NOT NULL, claim TEXT NOT NULL, receipt TEXT NOT NULL
);
CREATE INDEX actions_by_progress ON actions (progress, actor, expires);
CREATE TABLE arguments (action {key} PRIMARY KEY, salt {bytes} NOT NULL, data {bytes} NOT NULL);
CREATE TABLE decisions (topic {key} NOT NULL, idx {number} NOT NULL, id TEXT NOT NULL, PRIMARY KEY (topic, idx));
CREATE INDEX decisions_by_index ON decisions (idx);
CREATE TABLE evidence (subject {key} NOT NULL, id {key} NOT NULL, summary {bytes} NOT NULL, PRIMARY KEY (subject, id));

CREATE TABLE memos (name {key} PRIMARY KEY, expires {number} NOT NULL, data {bytes} NOT NULL);
CREATE INDEX memos_by_expiry ON memos (expires);
`, `
CREATE INDEX actions_by_gateway ON actions (progress, gateway, since);
CREATE INDEX actions_by_time ON actions (since, id);
CREATE INDEX actions_by_actor ON actions (actor, since, id);
CREATE INDEX records_by_time ON log (time) WHERE kind = 'record';
ALTER TABLE decisions ADD COLUMN expires {number} NOT NULL DEFAULT 253402300799;
CREATE INDEX decisions_by_expiry ON decisions (topic, expires);
CREATE INDEX decisions_standing ON decisions (expires) WHERE expires < 253402300799;
ALTER TABLE actions ADD COLUMN argument_bytes {number} NOT NULL DEFAULT 0;
ALTER TABLE actions ADD COLUMN field_bytes {number} NOT NULL DEFAULT 0;
UPDATE actions SET argument_bytes = coalesce((SELECT length(data) FROM arguments WHERE action = actions.id), 0);
`}

// version returns the version of the schema.
func (t *Tx) version() (version int) {
	if !t.row(`SELECT version FROM schema_version`).into(&version) || version < 1 {
		t.Corrupt(errors.New("its schema has no version"))
	}
	return version
}

// migrate brings the schema from one version to another.
func (t *Tx) migrate(from, to int) error {
	if newest := max(from, to); newest > len(migrations) {
		return attest.Unsupported.Errorf("the ledger has schema version %d, and this release knows up to %d: use a newer release", newest, len(migrations))
	}
	for i, migration := range migrations[from:to] {
		t.conn.script(t.conn.dialect.types.Replace(migration))
		t.exec(`UPDATE schema_version SET version = $1`, from+i+1)
	}
	return nil
}

var createTable = regexp.MustCompile(`CREATE TABLE (\w+)`)

// tables returns the tables that hold data in a version of the schema.
func tables(version int) (names []string) {
	for _, m := range createTable.FindAllStringSubmatch(strings.Join(migrations[:version], ""), -1) {
		if m[1] != "schema_version" {
			names = append(names, m[1])
		}
	}
	return names
}
