package field

import (
	"encoding/binary"
	"math/big"
)

// AsDecimal returns a decimal as people write it, with all its places: "19.90". Its digits are signed, as clients read them.
func (v Value) AsDecimal() (string, bool) {
	if v.Type != 'D' || !v.sized() {
		return "", false
	}
	places, digits := int64(v.Data[0]), int64(int32(binary.BigEndian.Uint32(v.Data[1:])))
	scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(places), nil)
	return new(big.Rat).SetFrac(big.NewInt(digits), scale).FloatString(int(places)), true
}
