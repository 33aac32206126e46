package sops

// combineShares recovers a data key that was split by Shamir's scheme, or returns nil for malformed shares.
// Each byte of the key is the value at 0 of a polynomial over GF(256). A share holds each polynomial's value
// at one point, followed by that point.
func combineShares(shares [][]byte) []byte {
	points := make([]byte, len(shares))
	for i, share := range shares {
		if len(share) != dataKeySize+1 {
			return nil
		}
		points[i] = share[dataKeySize]
	}
	key := make([]byte, dataKeySize)
	for i, share := range shares {
		weight := lagrangeWeight(points, i)
		for at := range key {
			key[at] ^= multiply(share[at], weight)
		}
	}
	return key
}

// lagrangeWeight is the value at 0 of the polynomial that is 1 at points[i] and 0 at the others.
// Subtraction in this field is XOR.
func lagrangeWeight(points []byte, i int) byte {
	numerator, denominator := byte(1), byte(1)
	for j, point := range points {
		if j != i {
			numerator = multiply(numerator, point)
			denominator = multiply(denominator, point^points[i])
		}
	}
	// Any element but 0 to the power 255 is 1, so to multiply by its power 254 is to divide by it.
	for range 254 {
		numerator = multiply(numerator, denominator)
	}
	return numerator
}

// multiply works in the field that AES uses. It has no branch, so its time does not depend on the secret.
func multiply(a, b byte) byte {
	var product byte
	for range 8 {
		product ^= a * (b & 1)
		a = a<<1 ^ 0x1b*(a>>7)
		b >>= 1
	}
	return product
}
