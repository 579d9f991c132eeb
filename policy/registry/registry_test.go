package registry_test

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/registry"
	"github.com/stilegate/stilegate/store"
)

func keyOf(name string) *person.Key {
	seed := sha256.Sum256([]byte(name))
	signer, _ := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(seed[:]))
	key, _ := person.NewKey(signer)
	return key
}

// written returns a policy whose people are in the line that their name ends with.
func written(more string, names ...string) *policy.Policy {
	src := "name: p\n" + more + "\npeople:\n"
	for _, name := range names {
		src += fmt.Sprintf("- {name: %s, line: %s, key: %s}\n", name, name[len(name)-1:], keyOf(name).Public())
	}
	p, err := policy.Compile([]byte(src))
	if err != nil {
		panic(err)
	}
	return p
}

var staff = []string{"author1", "owner1", "deputy1", "risk2", "audit3"}

type office struct {
	*registry.Registry
	t                   *testing.T
	store               store.Store
	options             registry.Options
	testsFail, logFails error
}

// newOffice has version 1 active.
func newOffice(t *testing.T) *office {
	o := &office{t: t, store: store.NewMemory()}
	o.options = registry.Options{
		Test: func(context.Context, *policy.Policy) error { return o.testsFail },
		Log:  func(*audit.Event) error { return o.logFails },
	}
	o.Registry = registry.New(o.store, o.options)
	o.sign(o.shadow(written("", staff...)), "owner1", "risk2", "audit3")
	require.NoError(t, o.promote(1))
	return o
}

func (o *office) shadow(p *policy.Policy) int {
	v, err := o.Draft(o.t.Context(), p, keyOf("author1"))
	require.NoError(o.t, err)
	require.NoError(o.t, o.Shadow(o.t.Context(), v.Number, keyOf("author1")))
	return v.Number
}

func (o *office) sign(number int, names ...string) {
	for _, name := range names {
		_, err := o.Sign(o.t.Context(), number, keyOf(name))
		require.NoError(o.t, err)
	}
}

func (o *office) promote(number int) error {
	_, err := o.Promote(o.t.Context(), number)
	return err
}

func TestEachLineMustSign(t *testing.T) {
	o := newOffice(t)
	p := written("version: b", staff...)
	v, err := o.Draft(t.Context(), p, keyOf("author1"))
	require.NoError(t, err)
	again, err := o.Draft(t.Context(), p, keyOf("deputy1"))
	require.NoError(t, err)
	assert.Equal(t, v, again, "drafting it again does not change its author")
	_, err = o.Sign(t.Context(), 2, keyOf("author1"))
	require.ErrorContains(t, err, "wrote version 2")

	o.sign(2, "owner1", "deputy1", "risk2", "risk2")
	require.ErrorContains(t, o.promote(2), "a turn as the shadow and a signature in line 3")
	o.sign(o.shadow(p), "audit3")
	o.testsFail = errors.New("a test fails")
	require.ErrorIs(t, o.promote(2), o.testsFail)
	o.testsFail, o.logFails = nil, errors.New("the disk is full")
	require.ErrorIs(t, o.promote(2), o.logFails)
	o.logFails = nil
	require.NoError(t, o.promote(2))
	shadow, err := o.Shadowing(t.Context())
	require.NoError(t, err)
	assert.Nil(t, shadow)
}

func TestADraftCannotAppointItsApprovers(t *testing.T) {
	o := newOffice(t)
	n := o.shadow(written("quorum: 1", "author1", "friend2"))
	_, err := o.Sign(t.Context(), n, keyOf("friend2"))
	require.ErrorContains(t, err, "none of the people")
	o.sign(n, "risk2")
	require.ErrorIs(t, o.promote(n), registry.ErrNotReady)
	o.sign(n, "owner1", "audit3")
	require.NoError(t, o.promote(n))

	require.ErrorIs(t, o.promote(1), registry.ErrNotReady, "its first signatures are spent")
	o.sign(1, "friend2")
	v, err := o.Promote(t.Context(), 1)
	require.NoError(t, err)
	assert.True(t, v.Promotions[1].Rollback)
	v, err = o.Get(t.Context(), "previous")
	require.NoError(t, err)
	assert.Equal(t, n, v.Number)
}

func TestADraftThatWouldLockTheRegistryIsRefused(t *testing.T) {
	o := newOffice(t)
	for _, p := range []*policy.Policy{written("", "a1", "b2", "c3"), written("", "a1", "b1", "c2", "d2"), written("quorum: 1", "a1")} {
		_, err := o.Draft(t.Context(), p, keyOf("author1"))
		assert.ErrorContains(t, err, "no version could follow")
	}
}

func TestOfRivalPromotionsOneWins(t *testing.T) {
	o := newOffice(t)
	var rivals []int
	for i := range 8 {
		rivals = append(rivals, o.shadow(written(fmt.Sprint("version: v", i), staff...)))
		o.sign(rivals[i], "owner1", "risk2", "audit3")
	}
	var won atomic.Int32
	var all sync.WaitGroup
	for _, n := range rivals {
		all.Go(func() {
			if o.promote(n) == nil {
				won.Add(1)
			}
		})
	}
	all.Wait()
	assert.EqualValues(t, 1, won.Load())
}

func TestAStepThatIsRefusedIsNeitherLoggedNorStored(t *testing.T) {
	o, closed := newOffice(t), errors.New("closed")
	o.options.Log = func(*audit.Event) error { return errors.New("logged") }
	o.options.Step = func(func() error) error { return closed }
	_, err := registry.New(o.store, o.options).Draft(t.Context(), written("version: b", staff...), keyOf("author1"))
	require.ErrorIs(t, err, closed)
	_, err = o.Get(t.Context(), "2")
	require.ErrorIs(t, err, registry.ErrNotFound)
}

func TestWhatWasNotSignedIsNotFollowed(t *testing.T) {
	o := newOffice(t)
	elsewhere := o.options
	elsewhere.Realm = "another state"
	_, err := registry.New(o.store, elsewhere).Follow(t.Context(), new(registry.Live))
	require.ErrorIs(t, err, registry.ErrRefused)

	require.NoError(t, o.store.Update(t.Context(), func(tx store.Tx) error {
		return tx.Put("policy/1/source/00000001", []byte(written("default: allow", staff...).Source()), 0)
	}))
	_, err = registry.New(o.store, o.options).Follow(t.Context(), new(registry.Live))
	require.ErrorIs(t, err, registry.ErrRefused)
}

func Example() {
	ctx := context.Background()
	versions := registry.New(store.NewMemory(), registry.Options{ // or gate.Registry()
		Test: func(context.Context, *policy.Policy) error { return nil },
		Log:  func(*audit.Event) error { return nil },
	})
	v, _ := versions.Draft(ctx, written("quorum: 2", "author1", "risk2", "audit3"), keyOf("author1"))
	v, _ = versions.Sign(ctx, v.Number, keyOf("risk2"))
	fmt.Println(v.Missing)
	v, _ = versions.Sign(ctx, v.Number, keyOf("audit3"))
	v, _ = versions.Promote(ctx, v.Number)
	fmt.Println(v.Stage)
	// Output:
	// signatures in 1 of the lines 1, 3
	// active
}
