-- Any change to this file builds every index again. Times are microseconds since 1970.

CREATE TABLE meta (value TEXT NOT NULL);
INSERT INTO meta VALUES ('{}');

-- The columns from updated on are taken from summary.
CREATE TABLE sessions (
	n         INTEGER PRIMARY KEY AUTOINCREMENT,
	id        TEXT NOT NULL UNIQUE,
	listed    INTEGER NOT NULL, -- the seq in its catalogue entry
	seq       INTEGER NOT NULL, -- the last event that has been read
	log       INTEGER NOT NULL, -- that event's place in the log stream
	messages  INTEGER NOT NULL, -- how many the log has up to there
	behind    INTEGER NOT NULL, -- whether its log is known to have more
	changed   INTEGER NOT NULL, -- its stamp in the feed
	gates     TEXT NOT NULL,    -- the ids of those that are open
	updated   INTEGER NOT NULL,
	waiting   INTEGER NOT NULL,
	archived  INTEGER NOT NULL,
	workspace TEXT NOT NULL,
	origin    TEXT NOT NULL,
	label     TEXT NOT NULL,
	summary   TEXT NOT NULL
);
CREATE INDEX sessions_changed ON sessions (changed);
CREATE INDEX sessions_waiting ON sessions (waiting) WHERE waiting;
CREATE INDEX sessions_behind ON sessions (updated) WHERE behind;

-- Who may see each session, in the order of their lists.
CREATE TABLE audience (
	who     TEXT NOT NULL,
	updated INTEGER NOT NULL,
	id      TEXT NOT NULL,
	session INTEGER NOT NULL,
	PRIMARY KEY (who, updated, id)
) WITHOUT ROWID;

-- Who has lately ceased to see a session, for the feed.
CREATE TABLE departures (
	changed INTEGER NOT NULL,
	who     TEXT NOT NULL,
	id      TEXT NOT NULL,
	PRIMARY KEY (changed, who)
) WITHOUT ROWID;

-- What it takes to go on reading each log.
CREATE TABLE cursors (session INTEGER PRIMARY KEY, value TEXT NOT NULL);

-- A turn's id rises with the time that it started.
CREATE TABLE turns (
	id         INTEGER PRIMARY KEY,
	session    INTEGER NOT NULL,
	generation INTEGER NOT NULL,
	started    INTEGER NOT NULL,
	copied     INTEGER NOT NULL,
	identity   TEXT NOT NULL,
	user       TEXT NOT NULL,
	agent      TEXT NOT NULL,
	route      TEXT NOT NULL,
	input      INTEGER NOT NULL,
	output     INTEGER NOT NULL,
	cached     INTEGER NOT NULL,
	cost       REAL NOT NULL,
	currency   TEXT NOT NULL,
	UNIQUE (session, generation)
);

-- A turn's text, in pieces that never change. A passage's id is its turn's, and then
-- its number. terms has the words of text and of scope under the same id.
CREATE TABLE passages (id INTEGER PRIMARY KEY, scope TEXT NOT NULL, text TEXT NOT NULL);
CREATE VIRTUAL TABLE terms USING fts5 (words, content = '', columnsize = 0, tokenize = 'ascii');
INSERT INTO terms (terms, rank) VALUES ('secure-delete', 1);

-- The text of each running turn that is not in a passage yet.
CREATE TABLE drafts (session INTEGER PRIMARY KEY, turn INTEGER NOT NULL, text TEXT NOT NULL);

-- What the audit's filters look at, in lower case, for each of its rows.
CREATE TABLE facts (
	session INTEGER NOT NULL,
	time    INTEGER NOT NULL,
	kind    TEXT NOT NULL,
	user    TEXT NOT NULL,
	agent   TEXT NOT NULL,
	tool    TEXT NOT NULL,
	verdict TEXT NOT NULL,
	text    TEXT
);
CREATE INDEX facts_session ON facts (session);
CREATE INDEX facts_time ON facts (time);

-- Deleted sessions whose turns and facts are still to be erased.
CREATE TABLE erasing (session INTEGER PRIMARY KEY);
