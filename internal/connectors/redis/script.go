package redis

import (
	"context"
	_ "embed"
	"fmt"
	"strconv"
	"unsafe"

	"github.com/valkey-io/valkey-go"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format"
)

//go:embed commit.lua
var commitScript string

// A script holds up the whole server, and its request must fit in the client's query buffer, which
// is 1 GiB by default.
const (
	maxCommands    = 500_000
	maxScriptBytes = 512 << 20
	maxRowBytes    = 64 << 20
)

// jobKey is the index of the job's hash among a script's keys, as Lua counts.
const jobKey = 1

// script gathers the keys and arguments of one run of commit.lua.
type script struct {
	keys     []string
	index    map[string]int
	letters  []byte
	args     []string
	commands int
	bytes    int
}

func newScript(job string, expect guard) *script {
	return &script{
		keys: []string{job}, index: map[string]int{}, letters: []byte{'h'},
		args: []string{expect.claim, decimal(expect.Epoch), decimal(expect.Batch), ""},
	}
}

func decimal(n uint64) string { return strconv.FormatUint(n, 10) }

// view returns bytes that never change as a string, without copying them.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func (s *script) add(name string, key int, args ...string) {
	s.args = append(append(s.args, strconv.Itoa(len(args)), name, strconv.Itoa(key)), args...)
	s.commands++
	for _, arg := range args {
		s.bytes += len(arg)
	}
}

// addReceipt adds a writer's commands, whose keys must have the given type.
func (s *script) addReceipt(receipt []byte, holds string) error {
	letter := map[string]byte{"": anyType, "string": 's', "hash": 'h', "stream": 'x', "list": 'l', "set": 'e', "zset": 'z'}[holds]
	var words []string
	for len(receipt) > 0 {
		var command, word []byte
		command, receipt = cutPart(receipt)
		for words = words[:0]; len(command) > 0; words = append(words, view(word)) {
			word, command = cutPart(command)
		}
		key, err := s.declare(words[1], letter)
		if err != nil {
			return err
		}
		s.add(words[0], key, words[2:]...)
	}
	return nil
}

const anyType = '-'

func (s *script) declare(key string, letter byte) (int, error) {
	i, known := s.index[key]
	switch {
	case !known:
		i = len(s.keys)
		s.keys, s.letters, s.index[key] = append(s.keys, key), append(s.letters, letter), i
		s.bytes += len(key)
	case s.letters[i] == anyType:
		s.letters[i] = letter
	case s.letters[i] != letter && letter != anyType:
		return 0, connector.Mark(fmt.Errorf("two tables write key %s, each as another type", format.Quote([]byte(key))), connector.ErrRejected)
	}
	return i + 1, nil
}

func (s *script) run(ctx context.Context, at server, client valkey.Client) error {
	if s.commands > maxCommands || s.bytes > maxScriptBytes {
		return connector.Mark(fmt.Errorf("%d commands of %d MiB are too much for one Redis script", s.commands, s.bytes>>20), connector.ErrTooLarge)
	}
	s.args[3] = string(s.letters)
	// EVAL, because a batch is far larger than the script, and EVALSHA may have to send it twice.
	eval := client.B().Eval().Script(commitScript).Numkeys(int64(len(s.keys))).Key(s.keys...).Arg(s.args...)
	answer, err := client.Do(ctx, eval.Build()).AsStrSlice()
	if err != nil {
		at.leaveReplica(ctx, client, err)
		return at.explain(err)
	}
	switch answer[0] {
	case "fenced":
		return connector.ErrFenced
	case "moving":
		return connector.Mark(fmt.Errorf("%s: the job's slot is moving to another node; nothing was written", at.id), connector.ErrTransient)
	case "denied":
		return fmt.Errorf("%s: the user may not run %s; nothing was written", at.id, answer[1])
	case "type":
		err := fmt.Errorf("%s: key %s holds a %s, and the table writes a %s", at.id, format.Quote([]byte(answer[1])), answer[2], answer[3])
		if answer[3] == "stream" { // no row is to blame, since all have this key
			return err
		}
		return connector.Mark(err, connector.ErrRejected)
	}
	return nil
}
