package bridges

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/leveret-mq/leveret/internal/base/message"
)

// A Mark tells a stream from a later one of the same name, by one of its messages.
type Mark struct {
	Offset int64  `json:"offset"`
	Sum    uint32 `json:"sum"`
}

// MarkOf leaves out the other properties and the headers, which a broker's next release may convert differently.
func MarkOf(offset int64, key string, p *message.Properties, body []byte) Mark {
	sum := crc32.ChecksumIEEE(body)
	for _, part := range [][]byte{[]byte(key), p.MessageID, binary.BigEndian.AppendUint64(nil, p.Timestamp)} {
		sum = crc32.Update(sum, crc32.IEEETable, part)
	}
	return Mark{offset, sum}
}
