package verdict

import "github.com/quagmt/udecimal"

// An Amount is an exact decimal with up to 19 places.
type Amount = udecimal.Decimal
