package taint

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTextThatCameInBase64IsFoundDecoded(t *testing.T) {
	const file = "Zoë's notes???\r\n\tthe merger closes on Friday, and nobody may know>>>\nmail zoe@example.com"
	for _, encoded := range []string{
		std(file), wrap(std(file), 60, "\n") + "\n", base64.RawURLEncoding.EncodeToString([]byte(file)), std(std(file)),
	} {
		x := indexOf(map[string]any{"content": encoded})
		for _, sent := range []string{encoded, file[20:55], "to zoe@example.com"} {
			assert.NotEmpty(t, x.Scan(sent), "%q from %q", sent, encoded)
		}
	}
	assert.Nil(t, textInBase64([]byte(std("an image\x89PNG\x00\x01\x02"))))
	assert.Nil(t, textInBase64([]byte("getCustomerDetails")))
}
