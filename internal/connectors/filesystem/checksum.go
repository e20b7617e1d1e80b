package filesystem

import "hash/crc32"

func checksum(data []byte) uint32 { return crc32.ChecksumIEEE(data) }

// joinChecksums returns the checksum of two runs of bytes end to end, from that of each and the
// size of the second. So a commit knows what a part will hold without reading it.
func joinChecksums(first, second uint32, secondSize int64) uint32 {
	// Each further byte multiplies a CRC by x^8. A polynomial has x^0 in its top bit.
	for power := uint32(1) << (31 - 8); secondSize > 0; secondSize, power = secondSize/2, multiply(power, power) {
		if secondSize%2 == 1 {
			first = multiply(first, power)
		}
	}
	return first ^ second
}

// multiply works modulo the CRC's polynomial.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b * (a >> 31)
		b = b>>1 ^ crc32.IEEE*(b&1)
	}
	return product
}
