package fakepush

import (
	"crypto/ecdh"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

// The values are those of RFC 8291, section 5.
func TestTheStandardsExample(t *testing.T) {
	decode := func(text string) []byte {
		data, err := base64url.DecodeString(text)
		harness.Must(t, err)
		return data
	}
	device, err := ecdh.P256().NewPrivateKey(decode("q1dXpw3UpT5VOmu_cf_v6ih07Aems3njxI-JWgLcM94"))
	harness.Must(t, err)
	body := decode("DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS6Tlz" +
		"AC8wEqKK6PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN")
	text, err := decrypt(body, device, decode("BTBZMqHH6r4Tts7J_aSIgg"))
	if err != nil || string(text) != "When I grow up, I want to be a watermelon" {
		t.Errorf("got %q, %v", text, err)
	}
}
