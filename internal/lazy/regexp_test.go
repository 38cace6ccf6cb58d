package lazy

import "testing"

func panics(f func()) (did bool) {
	defer func() { did = recover() != nil }()
	f()
	return false
}

func TestAMalformedPatternFailsATestAtOnce(t *testing.T) {
	if !panics(func() { Regexp(`(`) }) {
		t.Error("it was not compiled")
	}
}

func TestAProgramCompilesAPatternOnceAndWhenItIsUsed(t *testing.T) {
	inTest = false
	defer func() { inTest = true }()
	if panics(func() { Regexp(`(`) }) {
		t.Error("an unused pattern was compiled")
	}
	digits := Regexp(`\d+`)
	first := digits()
	if found := first.FindString("a12"); found != "12" || digits() != first {
		t.Errorf("it found %q, with %p and then %p", found, first, digits())
	}
}
