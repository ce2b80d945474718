package translate

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

const (
	sealedPrefix = "sealed:"
	nonceSize    = 12
)

// A SealKey encrypts what a copy carries for farnode's eyes only. It is a random value of the host that the remote never gets.
type SealKey string

// mac returns a value that depends on the key, a workload and a purpose, and on data.
func (k SealKey) mac(workload types.UID, purpose string, data []byte) []byte {
	mac := hmac.New(sha256.New, []byte(k))
	mac.Write([]byte(string(workload) + "\x00" + purpose + "\x00"))
	mac.Write(data)
	return mac.Sum(nil)
}

// cipher has a key of its own for each workload, so that one copy's annotation is void on another.
func (k SealKey) cipher(workload types.UID) cipher.AEAD {
	block, _ := aes.NewCipher(k.mac(workload, "key", nil)) // The key has the size of AES-256.
	gcm, _ := cipher.NewGCM(block)                         // AES has the block size that GCM needs.
	return gcm
}

// seal derives its nonce from the data, which keeps a translation pure: a change that is tried again is the same request.
func (k SealKey) seal(workload types.UID, data []byte) string {
	nonce := k.mac(workload, "nonce", data)[:nonceSize]
	sealed := slices.Concat(nonce, k.cipher(workload).Seal(nil, nonce, data, nil))
	return sealedPrefix + base64.RawStdEncoding.EncodeToString(sealed)
}

// open returns nil for a text that this key did not seal for this workload.
func (k SealKey) open(workload types.UID, text string) []byte {
	sealed, err := base64.RawStdEncoding.DecodeString(strings.TrimPrefix(text, sealedPrefix))
	if err != nil || len(sealed) < nonceSize {
		return nil
	}
	data, err := k.cipher(workload).Open(nil, sealed[:nonceSize], sealed[nonceSize:], nil)
	if err != nil {
		return nil
	}
	return data
}
