package push

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
)

const (
	authSize = 16
	saltSize = 16
	// recordSize is the most that every push service must take. A message is one record.
	recordSize = 4096
	// lastRecord is the delimiter that follows the text.
	lastRecord = 0x02
)

// encrypt makes the body of a push message (RFC 8291), which only the holder of a browser's keys can read.
func encrypt(text []byte, browser *ecdh.PublicKey, auth []byte) ([]byte, error) {
	own, err := ecdh.P256().GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	salt := make([]byte, saltSize)
	_, _ = rand.Read(salt) // it never fails
	shared, err := own.ECDH(browser)
	if err != nil {
		return nil, err
	}
	public := own.PublicKey().Bytes()
	info := "WebPush: info\x00" + string(browser.Bytes()) + string(public)
	secret, secretErr := hkdf.Key(sha256.New, shared, auth, info, 32)
	key, keyErr := hkdf.Key(sha256.New, secret, salt, "Content-Encoding: aes128gcm\x00", 16)
	nonce, nonceErr := hkdf.Key(sha256.New, secret, salt, "Content-Encoding: nonce\x00", 12)
	if err := errors.Join(secretErr, keyErr, nonceErr); err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	gcm, err := cipher.NewGCM(block)
	if err != nil {
		return nil, err
	}
	header := slices.Concat(salt, binary.BigEndian.AppendUint32(nil, recordSize), []byte{byte(len(public))}, public)
	return gcm.Seal(header, nonce, slices.Concat(text, []byte{lastRecord}), nil), nil
}
