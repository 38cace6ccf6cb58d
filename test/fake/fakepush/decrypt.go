package fakepush

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
)

// decrypt follows the steps of RFC 8291, section 3.4, one HMAC at a time.
func decrypt(body []byte, device *ecdh.PrivateKey, auth []byte) ([]byte, error) {
	const header = 16 + 4 + 1 + 65
	if len(body) < header || body[20] != 65 {
		return nil, errors.New("the header is malformed")
	}
	salt := body[:16]
	point := body[21:header]
	record := body[header:]
	if len(record) > int(binary.BigEndian.Uint32(body[16:])) {
		return nil, errors.New("there is more than one record")
	}
	sender, err := ecdh.P256().NewPublicKey(point)
	if err != nil {
		return nil, err
	}
	shared, err := device.ECDH(sender)
	if err != nil {
		return nil, err
	}
	material := mac(mac(auth, shared), []byte("WebPush: info\x00"), device.PublicKey().Bytes(), point, []byte{1})
	extracted := mac(salt, material)
	block, err := aes.NewCipher(mac(extracted, []byte("Content-Encoding: aes128gcm\x00\x01"))[:16])
	if err != nil {
		return nil, err
	}
	gcm, err := cipher.NewGCM(block)
	if err != nil {
		return nil, err
	}
	padded, err := gcm.Open(nil, mac(extracted, []byte("Content-Encoding: nonce\x00\x01"))[:12], record, nil)
	if err != nil {
		return nil, err
	}
	text, last := bytes.CutSuffix(bytes.TrimRight(padded, "\x00"), []byte{2})
	if !last {
		return nil, errors.New("the record is not marked as the last")
	}
	return text, nil
}

func mac(key []byte, parts ...[]byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(bytes.Join(parts, nil))
	return h.Sum(nil)
}
