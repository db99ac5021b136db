package postgres

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// pgx would spend 15 s on taking leave of a silent server, and keep the connection's place in the pool meanwhile.
	longestGoodbye = time.Second
	watchEvery     = time.Second
	hangUpKey      = "hang up"
)

// Every query on this pool has an index. Without enable_seqscan off, a plan prepared while a table
// is nearly empty scans it whole until the next analyze, which in a rush comes too late.
// The idle timeout frees the locks of a replica that froze inside a transaction.
const greeting = `SET enable_seqscan = off; SET jit = off;
	SET statement_timeout = '30s'; SET idle_in_transaction_session_timeout = '15s';
	SELECT extract(epoch FROM pg_postmaster_start_time())`

// primary is the server that a pool's newest connection reached. When that is another than before,
// the connections to the old one are cut: if it has gone silent, each would wait out its deadline.
type primary struct {
	mu        sync.Mutex
	host      string
	startedAt string
	reign     context.Context
	depose    context.CancelFunc
}

// found returns a context that ends once a different server is found.
func (p *primary) found(host, startedAt string) context.Context {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.host = host; startedAt != p.startedAt {
		if p.depose != nil {
			p.depose()
		}
		p.startedAt = startedAt
		p.reign, p.depose = context.WithCancel(context.Background())
	}
	return p.reign
}

// link prepares one connection, so that all its sockets can be cut: pgx opens a second to cancel a query.
func (p *primary) link(_ context.Context, config *pgx.ConnConfig) error {
	p.mu.Lock()
	reached := tryFirst(&config.Config, p.host)
	p.mu.Unlock()
	linked, cut := context.WithCancel(context.Background())
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(linked, cancel)()
		socket, err := dial(ctx, network, address)
		if err == nil {
			context.AfterFunc(linked, func() { _ = socket.Close() })
		}
		return socket, err
	}
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		// The pool sets no deadline on this.
		ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
		defer cancel()
		results, err := conn.Exec(ctx, greeting).ReadAll()
		if err != nil {
			cut()
			return err
		}
		forget := context.AfterFunc(p.found(reached(conn), string(results[len(results)-1].Rows[0][0])), cut)
		conn.CustomData()[hangUpKey] = func() { forget(); cut() }
		return nil
	}
	return nil
}

// unlink is called as a linked connection begins to close.
func unlink(conn *pgx.Conn) {
	time.AfterFunc(longestGoodbye, conn.PgConn().CustomData()[hangUpKey].(func()))
}

// watch looks for a new primary while connections are out and none is handed on, since a pool
// that is full of waiting connections opens no new one.
func (db *DB) watch(ctx context.Context) {
	var handedOut int64
	for ticks := time.Tick(watchEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		stat := db.pool.Stat()
		if stat.AcquiredConns() > 0 && stat.AcquireCount() == handedOut {
			db.probe(ctx)
		}
		handedOut = stat.AcquireCount()
	}
}

// probe leaves errors to those who are waiting, who meet them too.
func (db *DB) probe(ctx context.Context) {
	config := db.ConnConfig()
	_ = db.primary.link(ctx, config)
	if conn, err := pgx.ConnectConfig(ctx, config); err == nil {
		unlink(conn)
		_ = conn.Close(ctx)
	}
}
