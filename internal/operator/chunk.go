package operator

// ChunkBytes is about the most that an operator should emit at a time, unless one row is larger.
const ChunkBytes = 4 << 20

// ChunkFull reports whether rows of that number and size should be emitted before more are gathered.
func ChunkFull(rows, bytes int) bool { return rows >= ChunkRows || bytes > ChunkBytes }

// InParts calls emit on runs of n rows that each keep to ChunkBytes, as size tells. It is for an
// operator that repeats rows: ChunkRows copies of one wide row would not fit in memory.
func InParts(n int, size func(from, to int) int, emit func(from, to int) error) error {
	var halve func(from, to int) error
	halve = func(from, to int) error {
		if to-from <= 1 || size(from, to) <= ChunkBytes {
			return emit(from, to)
		}
		if err := halve(from, (from+to)/2); err != nil {
			return err
		}
		return halve((from+to)/2, to)
	}
	return halve(0, n)
}
