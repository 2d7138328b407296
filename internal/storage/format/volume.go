package format

// A volume is a segment that has one long extent, of a stream's messages, and then an index into that.

const maxIndexSize = 1 << 20

// A Block is an entry of a volume's index: a record at which a reader can begin.
type Block struct {
	Seq     uint64
	Offset  int64
	Arrival int64
}

// AppendIndex appends the record of an index. Each number is stored as the step from the previous block's.
func AppendIndex(b []byte, blocks []Block) []byte {
	numbers := make([]uint64, 0, 3*len(blocks))
	var previous Block
	for _, block := range blocks {
		numbers = append(numbers, block.Seq-previous.Seq, uint64(block.Offset-previous.Offset), uint64(block.Arrival-previous.Arrival))
		previous = block
	}
	return AppendRecord(b, RecordIndex, nil, numbers...)
}

// ParseIndex returns the blocks in the bytes of an index, of which there is at least one.
func ParseIndex(b []byte, seed uint32) (blocks []Block, err error) {
	record, ok := ParseRecord(b, seed)
	if !ok {
		return nil, ErrChecksum
	}
	var block Block
	for len(record.Rest) > 0 && !record.Malformed {
		block.Seq += record.ReadNumber()
		block.Offset += int64(record.ReadNumber())
		block.Arrival += int64(record.ReadNumber())
		blocks = append(blocks, block)
	}
	if record.Type != RecordIndex || record.Malformed || len(blocks) == 0 {
		return nil, ErrMalformed
	}
	return blocks, nil
}
