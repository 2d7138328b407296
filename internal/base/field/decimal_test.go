package field

import "testing"

func TestDecimalsReadAsNumbers(t *testing.T) {
	for data, want := range map[string]string{"\x02\x00\x00\x07\xc6": "19.90", "\x03\xff\xff\xff\xfb": "-0.005", "\x00\x00\x00\x00\x07": "7", "\x02": ""} {
		if got, _ := (Value{'D', []byte(data)}).AsDecimal(); got != want {
			t.Errorf("%q: got %q, want %q", data, got, want)
		}
	}
}
