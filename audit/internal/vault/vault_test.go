package vault

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func sealedPair(v *Vault) (batch []byte) {
	for i := range byte(2) {
		id := &[idSize]byte{15: i}
		b, start := Begin(batch, id)
		batch = Finish(append(b, `{"a":1`...), start, id, func(b []byte) []byte { return append(b, "same"...) })
	}
	return v.Seal(batch)
}

func TestEqualContentLooksDifferent(t *testing.T) {
	v, seen := New(NewSecret([]byte("one"))), map[string]bool{}
	require.NoError(t, Records(sealedPair(v), func(entry, sealed []byte) error {
		plain, err := v.Open(entry, sealed)
		require.Equal(t, "same", string(plain))
		seen[string(Binding(entry))], seen[string(sealed[idSize+saltSize:][:4])] = true, true
		_, otherErr := New(NewSecret([]byte("two"))).Open(entry, sealed)
		require.Error(t, otherErr)
		return err
	}))
	require.Len(t, seen, 4)
}

func FuzzBatch(f *testing.F) {
	v := New(NewSecret([]byte("one")))
	f.Add(sealedPair(v))
	f.Fuzz(func(t *testing.T, batch []byte) {
		err := Records(batch, func(entry, sealed []byte) error {
			if plain, err := v.Open(entry, sealed); err == nil {
				require.Equal(t, "same", string(plain))
			}
			return nil
		})
		require.True(t, err == nil || !v.Authentic(batch))
	})
}

func FuzzShelf(f *testing.F) {
	f.Add([]byte(Shelf{}.Append(Slot{Data: []byte("a")}).Append(Slot{Large: true, Pruned: true})))
	f.Fuzz(func(t *testing.T, data []byte) {
		var slots, again Slots
		slots.Parse(data)
		again.Parse(slots.Shelf(len(slots)))
		for i, slot := range slots {
			require.True(t, slot.Large == again[i].Large && slot.Pruned == again[i].Pruned && bytes.Equal(slot.Data, again[i].Data))
		}
	})
}
