package index

import (
	"context"
	"database/sql"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"modernc.org/sqlite"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

//go:embed schema.sql
var schema string

// settings lock the file for this process, and overwrite whatever is deleted.
const settings = `
	PRAGMA locking_mode = EXCLUSIVE;
	PRAGMA journal_mode = WAL;
	PRAGMA synchronous = NORMAL;
	PRAGMA journal_size_limit = 4194304;
	PRAGMA secure_delete = ON;
	PRAGMA cache_size = -8192;`

var errClosed = events.ErrUnavailable.With("the index is not open")

// database is one SQLite connection. All but open, close, remove, read and write
// are called inside a read or a write.
//
// Its first error sticks: later statements do nothing, and read and write return it.
// The only remedy for any error is to build the index again.
type database struct {
	// path is empty for a temporary file. Only the follower changes it.
	path string

	mu         sync.Mutex
	pool       *sql.DB
	conn       *sql.Conn // nil until it is open
	statements map[string]*sql.Stmt
	err        error
	meta       meta
}

// meta is stored with every write.
type meta struct {
	// Source names the store's history and the rules that it was read by.
	Source string `json:"source"`
	// ID tells this database from every other, and from itself before a rebuild.
	ID string `json:"id"`
	// Revision is how far the catalogue has been read, and System the system log.
	Revision uint64 `json:"revision"`
	System   uint64 `json:"system"`
	Sessions uint64 `json:"sessions"`
	// Stamp is that of the latest change. Stamps are microseconds, and only rise.
	Stamp int64 `json:"stamp"`
	// Horizon is the stamp from which every departure is known. It is zero until
	// the whole catalogue has been read once.
	Horizon int64 `json:"horizon"`
}

// failure is an error of the database's, and not of the store's.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// isLocked reports whether another process has the file.
func isLocked(err error) bool {
	const busy = 5 // SQLITE_BUSY
	cause, ok := errors.AsType[*sqlite.Error](err)
	return ok && cause.Code()&0xff == busy
}

// open leaves meta zero if the database is new.
func (d *database) open() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.connect(); err != nil {
		d.disconnect()
		return failure{err}
	}
	var tables int
	d.get(`SELECT count(*) FROM sqlite_schema`, nil, &tables)
	if tables > 0 {
		d.get(`SELECT value FROM meta`, nil, asJSON{&d.meta})
	} else if d.err == nil {
		_, err := d.conn.ExecContext(context.Background(), "BEGIN;"+schema+"COMMIT;")
		d.fail(err)
	}
	return d.err
}

func (d *database) connect() (err error) {
	if d.path != "" {
		if err := os.MkdirAll(filepath.Dir(d.path), 0o700); err != nil {
			return err
		}
		// SQLite would make the file readable by everyone.
		file, err := os.OpenFile(d.path, os.O_CREATE|os.O_RDWR, 0o600)
		if err != nil {
			return err
		}
		_ = file.Close() // nothing was written
	}
	address := url.URL{Path: filepath.ToSlash(d.path)}
	d.pool, err = sql.Open("sqlite", "file:"+address.EscapedPath())
	if err != nil {
		return err
	}
	d.conn, err = d.pool.Conn(context.Background())
	if err != nil {
		return err
	}
	d.statements = map[string]*sql.Stmt{}
	_, err = d.conn.ExecContext(context.Background(), settings)
	return err
}

func (d *database) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.disconnect()
}

// disconnect drops errors: what a failed close leaves is found at the next open.
func (d *database) disconnect() {
	for _, statement := range d.statements {
		_ = statement.Close()
	}
	if d.conn != nil {
		_ = d.conn.Close()
	}
	if d.pool != nil {
		_ = d.pool.Close()
	}
	d.pool = nil
	d.conn = nil
	d.statements = nil
	d.err = nil
	d.meta = meta{}
}

// remove closes the database and deletes its files.
func (d *database) remove() error {
	d.close()
	if d.path == "" {
		return nil
	}
	for _, name := range []string{d.path + "-wal", d.path} {
		if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return failure{err}
		}
	}
	return nil
}

// read has the database to itself while it calls do.
func (d *database) read(do func()) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.conn == nil {
		return errClosed
	}
	do()
	return d.err
}

// write is read in a transaction.
func (d *database) write(do func()) error {
	return d.read(func() {
		d.exec(`BEGIN`)
		do()
		d.exec(`UPDATE meta SET value = ?`, toJSON(d.meta))
		d.exec(`COMMIT`)
	})
}

// emptyJournal leaves no earlier copy of any page on the disk.
func (d *database) emptyJournal() { d.exec(`PRAGMA wal_checkpoint(TRUNCATE)`) }

func (d *database) fail(err error) {
	if err != nil && d.err == nil {
		d.err = failure{fmt.Errorf("the index has failed: %w", err)}
	}
}

// prepare returns nil after any error.
func (d *database) prepare(query string) *sql.Stmt {
	if d.err != nil {
		return nil
	}
	statement := d.statements[query]
	if statement != nil {
		return statement
	}
	statement, err := d.conn.PrepareContext(context.Background(), query)
	if err != nil {
		d.fail(err)
		return nil
	}
	d.statements[query] = statement
	return statement
}

// exec returns how many rows it has changed.
func (d *database) exec(query string, values ...any) int64 {
	statement := d.prepare(query)
	if statement == nil {
		return 0
	}
	result, err := statement.Exec(values...)
	if err != nil {
		d.fail(err)
		return 0
	}
	changed, err := result.RowsAffected()
	d.fail(err)
	return changed
}

// args are a query's parameters.
type args []any

// each scans one row after another into columns.
func (d *database) each(query string, values args, columns ...any) iter.Seq[struct{}] {
	return func(yield func(struct{}) bool) {
		statement := d.prepare(query)
		if statement == nil {
			return
		}
		rows, err := statement.Query(values...)
		if err != nil {
			d.fail(err)
			return
		}
		defer func() { d.fail(rows.Close()) }()
		for rows.Next() {
			d.fail(rows.Scan(columns...))
			if d.err != nil || !yield(struct{}{}) {
				return
			}
		}
		d.fail(rows.Err())
	}
}

// get scans the first row, and reports whether there is one.
func (d *database) get(query string, values args, columns ...any) bool {
	for range d.each(query, values, columns...) {
		return true
	}
	return false
}

// column returns the one column of every row.
func column[T any](d *database, query string, values ...any) []T {
	var all []T
	var value T
	for range d.each(query, values, &value) {
		all = append(all, value)
	}
	return all
}

func toJSON(v any) string { return string(plain.JSON(v)) }

// asJSON decodes a column into what it points to.
type asJSON struct{ into any }

func (j asJSON) Scan(value any) error {
	text, _ := value.(string)
	return json.Unmarshal([]byte(text), j.into)
}
