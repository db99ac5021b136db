package e2e

import (
	"flag"
	"fmt"
	"go/ast"
	"go/types"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"

	"vendloop/payment/providertest"
	"vendloop/sql/sqltest"
)

// These tests pin what outlives a process: derived ids, outbox messages, Redis keys and the intake
// stream. If one of them changed, the next release would not recognise its own refunds and commands.

var repin = flag.Bool("repin", false, "add new lines to testdata/stored")

// requirePinned fails on a line that is gone, and on a new one until -repin has added it.
func requirePinned(t *testing.T, file string, lines []string) {
	path := repository + "/testdata/stored/" + file
	slices.Sort(lines)
	pinned := slices.DeleteFunc(strings.Split(readFile(t, path), "\n"), func(line string) bool { return line == "" })
	require.Empty(t, missing(pinned, lines), "stored data depends on these lines of %s; today's are:\n%s", file, strings.Join(lines, "\n"))
	if *repin {
		require.NoError(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
		return
	}
	assert.Equal(t, pinned, lines, "pin what is new with -repin")
}

func TestDerivedIDsAndOutboxPayloadsKeepTheirSpelling(t *testing.T) {
	t.Parallel()
	loaded, err := packages.Load(&packages.Config{Dir: repository, Mode: packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo},
		"./device/...", "./order/...", "./outbox/...", "./payment/...", "./platform/...", "./reconcile/...", "./stock/...")
	require.NoError(t, err)
	require.Zero(t, packages.PrintErrors(loaded))
	var lines []string
	for _, p := range loaded {
		for _, file := range p.Syntax {
			for node := range ast.Preorder(file) {
				if line := storedBy(p.TypesInfo, node); line != "" {
					lines = append(lines, line)
				}
			}
		}
	}
	slices.Sort(lines)
	requirePinned(t, "spellings.txt", slices.Compact(lines))
}

// storedBy describes a call that derives an id, or the declaration of an outbox topic.
func storedBy(info *types.Info, node ast.Node) string {
	payloadOf := func(t types.Type) (string, bool) {
		if named, ok := t.(*types.Named); ok && strings.HasPrefix(named.String(), "vendloop/outbox.Topic[") {
			return jsonShape(named.TypeArgs().At(0)), true
		}
		return "", false
	}
	switch node := node.(type) {
	case *ast.Ident:
		if declared, ok := info.Defs[node].(*types.Const); ok {
			if payload, isTopic := payloadOf(declared.Type()); isTopic {
				return fmt.Sprint("topic ", declared.Val().ExactString(), " ", payload)
			}
		}
	case *ast.CallExpr:
		if payload, isTopic := payloadOf(info.TypeOf(node.Fun)); isTopic {
			return fmt.Sprint("topic ", constantsIn(info, node.Args), " ", payload)
		}
		if called, ok := node.Fun.(*ast.SelectorExpr); ok && (called.Sel.Name == "Derive" || called.Sel.Name == "RequestID") {
			return fmt.Sprint(called.Sel.Name, " ", constantsIn(info, node.Args))
		}
	}
	return ""
}

// constantsIn gives the constants of each argument by value, so that renaming one changes nothing. An argument with none is "_".
func constantsIn(info *types.Info, args []ast.Expr) string {
	described := make([]string, len(args))
	for i, arg := range args {
		var values []string
		ast.Inspect(arg, func(node ast.Node) bool {
			if e, ok := node.(ast.Expr); ok && info.Types[e].Value != nil {
				values = append(values, info.Types[e].Value.ExactString())
				return false
			}
			return true
		})
		if described[i] = strings.Join(values, " "); len(values) == 0 {
			described[i] = "_"
		}
	}
	return strings.Join(described, ", ")
}

// jsonShape gives a type as encoding/json sees it, without Go's names.
func jsonShape(t types.Type) string {
	if method, _, _ := types.LookupFieldOrMethod(t, true, nil, "MarshalText"); method != nil {
		return "text"
	}
	switch t := t.Underlying().(type) {
	case *types.Struct:
		var fields []string
		for i := range t.NumFields() {
			field, tag := t.Field(i), reflect.StructTag(t.Tag(i)).Get("json")
			switch {
			case field.Embedded() && tag == "":
				fields = append(fields, strings.Trim(jsonShape(field.Type()), "{}"))
			case field.Exported() && tag == "":
				fields = append(fields, field.Name()+":"+jsonShape(field.Type()))
			case field.Exported():
				fields = append(fields, tag+":"+jsonShape(field.Type()))
			}
		}
		return "{" + strings.Join(fields, " ") + "}"
	case *types.Map:
		return "map[" + jsonShape(t.Key()) + "]" + jsonShape(t.Elem())
	case *types.Slice:
		return "[]" + jsonShape(t.Elem())
	case *types.Pointer:
		return jsonShape(t.Elem())
	default:
		return t.String()
	}
}

func TestTheSameRequestsStoreTheSameIDsKeysAndMessages(t *testing.T) {
	d := start(t)
	d.stop()
	d.wipeRedis()
	d.exec(`UPDATE deployment SET id = '0123456789abcdef0123456789abcdef', secret = 'pinned';
		CREATE TABLE sent (topic text, key text, payload jsonb);
		CREATE FUNCTION copy_message() RETURNS trigger LANGUAGE plpgsql
		AS $$ BEGIN INSERT INTO sent VALUES (NEW.topic, NEW.key, NEW.payload::jsonb); RETURN NEW; END $$;
		CREATE TRIGGER copy_message AFTER INSERT ON outbox FOR EACH ROW EXECUTE FUNCTION copy_message()`)
	d.exec(sqltest.StoreEveryMessage("pinned"))
	d.serveAgain()
	d.waitOnline("m1", true)
	post := func(path, body string) reply {
		r := retrying(func() reply { return d.callWithKey(http.MethodPost, path, path, body) })
		require.Less(t, r.Status, 300, r.Body)
		return r
	}

	d.stock("m1/A1", 0)
	post(slotPath("m1/A1")+"/restocks", quantity(9))
	post(slotPath("m1/A1")+"/counts", quantity(8))
	post("/v1/machines/m1/refills", `{"lines": [{"slot": "A1", "found": 8, "spoiled": 1, "added": 2}]}`)
	post("/v1/orders/"+d.place(orderRequest{slot: "m1/A1", key: "cancelled", buyer: "bo"})+"/cancel", "")
	post("/v1/promotions", fmt.Sprintf(`{"name": "Noon", "price": %d, "product": "cola", "cap_per_buyer": 2, "ends_at": %q}`,
		price, time.Now().Add(time.Hour).Format(time.RFC3339)))
	d.must("DELETE", "/v1/keys/"+post("/v1/keys", `{"client": "gone", "role": "app"}`).fields().ID, "")
	d.waitCount(0, "outbox WHERE topic = 'stock.mirror'")
	eventually(d, 2, func() int64 { return d.cache.Exists(t.Context(), d.key("pulse"), d.key("revocations")).Val() }, "keys that a timer writes")
	resume := d.pauseWriter()
	order := d.place(orderRequest{slot: "m1/A1", key: "order", buyer: "ada", quantity: 2})
	lines := d.redisLayout()
	resume()

	d.vends(success, jam)
	d.payAt(decode[checkout](d, post("/v1/orders/"+order+"/payments", `{"provider": "sandbox"}`)), "")
	d.waitState(order, "completed", price)
	post("/v1/orders/"+order+"/refunds", `{"amount": 50, "reason": "flat"}`)
	d.waitState(order, "completed", price+50)
	post(slotPath("m1/A1")+"/test-vends", `{"put_back": true}`)
	d.waitCount(1, "ledger WHERE kind = 'test_return'")
	post("/v1/machines/m2/cash-bags", `{"counted": 300}`)
	d.bareMachine("t1")
	d.uploadAudit("t1", dexFile("T1", 0, 0), time.Hour)
	d.upload("wechat", providertest.Bill("wechat", billDay, providertest.Movement{Payment: "not-ours", At: billDay.Add(time.Hour), Amount: 1234}))

	for table, rows := range map[string]string{
		"orders": "id, fingerprint FROM orders", "payments": "id FROM payments", "refunds": "id FROM refunds",
		"commands": "id FROM commands", "ledger": "kind, cause, fingerprint FROM ledger",
		"refills": "id, fingerprint FROM refills", "test_vends": "id, fingerprint FROM test_vends", "cash_bags": "id, fingerprint FROM cash_bags",
		"promotions": "id FROM promotions", "dex_audits": "id FROM dex_audits", "statements": "id FROM statements",
		"outbox": "topic, key, payload FROM sent WHERE topic ~ '^(payment[.]settled|payment[.]refund|device[.]settled)'",
	} {
		found := query[[]string](d, "SELECT coalesce(array_agg(DISTINCT $1 || ' ' || to_jsonb(r)::text), '{}') FROM (SELECT "+rows+") r", table)
		require.NotEmpty(t, found, table)
		lines = append(lines, found...)
	}
	requirePinned(t, "ids.txt", lines)
	d.finish()
}

// redisLayout lists the keys with their types, a hash's fields, and the stream's entries. Times are masked.
func (d *deployment) redisLayout() (lines []string) {
	ctx := d.t.Context()
	varies := regexp.MustCompile(`(filled:)\w+|\b\d{13,}(?:-\d+)?\b`)
	for _, key := range d.cache.Keys(ctx, d.key("*")).Val() {
		kind, content := d.cache.Type(ctx, key).Val(), ""
		switch {
		case strings.HasSuffix(key, ":mark"): // there at times
			continue
		case strings.HasSuffix(key, ":pending"):
			content = fmt.Sprint(d.cache.HGetAll(ctx, key).Val())
		case kind == "hash":
			content = strings.Join(slices.Sorted(slices.Values(d.cache.HKeys(ctx, key).Val())), " ")
		case kind == "zset":
			content = strings.Join(d.cache.ZRange(ctx, key, 0, -1).Val(), " ")
		case kind == "stream":
			content = fmt.Sprint(d.cache.XRange(ctx, key, "-", "+").Val())
		}
		name, _ := strings.CutPrefix(key, "{vendloop:01234567}:")
		lines = append(lines, fmt.Sprintf("redis %s %s %q", varies.ReplaceAllString(name, "${1}*"), kind, varies.ReplaceAllString(content, "*")))
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
