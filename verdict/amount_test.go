package verdict

import (
	"encoding/json"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAmountOf(t *testing.T) {
	type cents uint16
	for v, want := range map[any]string{
		7: "7", int8(3): "3", cents(250): "250", uint64(math.MaxUint64): "18446744073709551615",
		0.1: "0.1", float32(0.1): "0.1", 19.99: "19.99", 0.30000000000000004: "0.30000000000000004",
		1e22: "10000000000000000000000", 5e-324: "0.0000000000000000001", math.Copysign(0, -1): "0",
		json.Number("12.50"): "12.5", json.Number("1.5E+3"): "1500", json.Number("-0.0"): "0",
		json.Number("1e-99999999999"): "0.0000000000000000001", json.Number("0e99999999999"): "0",
		json.Number("0.99999999999999999991"): "1",
	} {
		got, err := AmountOf(v)
		require.NoError(t, err, v)
		assert.Equal(t, want, got.String())
	}
	for _, v := range []any{
		nil, "77", true, []any{77}, -77, -7.7, -1e-77, math.NaN(), math.Inf(1), 7.7e38, Unknown{"77"},
		json.Number("-77"), json.Number(""), json.Number("0x77"), json.Number("77."), json.Number("77e"), json.Number("77e99999999999"),
	} {
		_, err := AmountOf(v)
		require.Error(t, err, v)
		assert.NotContains(t, err.Error(), "7")
	}
}

func TestAmountOfAllocatesNothing(t *testing.T) {
	for _, v := range []any{int64(900), 19.99, 0.000003125, json.Number("1234.5678")} {
		assert.Zero(t, testing.AllocsPerRun(10, func() { _, _ = AmountOf(v) }), v)
	}
}

func TestAmountOfAFloatIsItsShortestForm(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		f := float64(random.Int64N(1<<random.IntN(60))) / math.Pow10(random.IntN(8))
		got, err := AmountOf(f)
		require.NoError(t, err)
		if want := strconv.FormatFloat(f, 'f', -1, 64); len(want) < 21 {
			require.Equal(t, want, got.String())
		}
	}
}

func FuzzAmountOf(f *testing.F) {
	f.Add("12.5e-20")
	f.Add("99999999999999999999999999999999999999.5")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := AmountOf(json.Number(text))
		if _, exp, _ := strings.Cut(strings.ToLower(text), "e"); err != nil || len(exp) > 4 {
			return
		}
		exact, ok := new(big.Rat).SetString(text)
		require.True(t, ok)
		excess, _ := new(big.Rat).SetString(got.String())
		step, _ := new(big.Rat).SetString("1e-19")
		excess.Sub(excess, exact)
		require.True(t, excess.Sign() >= 0 && excess.Cmp(step) < 0, "%s became %s", text, got)
	})
}
