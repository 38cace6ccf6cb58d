package model

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"sync"

	"github.com/disintegration/imaging"
	_ "golang.org/x/image/webp" // It registers the format.

	"github.com/belay/belay/events"
)

// These are within every large vendor's limits. Anthropic's are the tightest:
// 2000 pixels once a request has over 20 images, and 5 MiB of base64 for each.
// Google takes 20 MB in one request.
const (
	maxImageSide     = 2000
	maxImageBytes    = 5 << 20 / 4 * 3
	maxImages        = 20
	maxAllImageBytes = 12 << 20

	// maxPixels bounds the memory that decoding takes.
	maxPixels = 64_000_000
	// maxCachedBytes holds the images of a few sessions.
	maxCachedBytes = 32 << 20
)

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// picture is an image that any server takes: a still PNG or JPEG within the limits.
type picture struct {
	data           []byte
	original, size image.Point
}

// pictures keeps the latest fitted images, since every turn sends them again.
type pictures struct {
	mu    sync.Mutex // also makes decoding go one image at a time
	cache map[events.Blob]picture
	bytes int
}

func (p *pictures) fit(blob events.Blob, data []byte) (picture, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if fitted, ok := p.cache[blob]; ok {
		return fitted, nil
	}
	fitted, err := fit(data)
	if err != nil {
		return picture{}, err
	}
	if p.cache == nil || p.bytes > maxCachedBytes {
		p.cache = map[events.Blob]picture{}
		p.bytes = 0
	}
	p.cache[blob] = fitted
	p.bytes += len(fitted.data) + 1<<10
	return fitted, nil
}

func fit(data []byte) (picture, error) {
	header, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return picture{}, err
	}
	if int64(header.Width)*int64(header.Height) > maxPixels {
		return picture{}, fmt.Errorf("it has over %d million pixels", maxPixels/1_000_000)
	}
	whole, err := imaging.Decode(bytes.NewReader(data), imaging.AutoOrientation(true))
	if err != nil {
		return picture{}, err
	}
	p := picture{data: data, original: whole.Bounds().Size(), size: whole.Bounds().Size()}
	common := format == "png" || format == "jpeg"
	if common && max(p.size.X, p.size.Y) <= maxImageSide && len(data) <= maxImageBytes {
		return p, nil
	}
	scaled := imaging.Fit(whole, maxImageSide, maxImageSide, imaging.Linear)
	p.size = scaled.Bounds().Size()
	p.data, err = encode(scaled, format != "jpeg")
	return p, err
}

// encode keeps a screenshot's text sharp if that is small enough.
func encode(picture image.Image, lossless bool) ([]byte, error) {
	var out bytes.Buffer
	if lossless {
		if err := imaging.Encode(&out, picture, imaging.PNG); err != nil || out.Len() <= maxImageBytes {
			return out.Bytes(), err
		}
		size := picture.Bounds().Size()
		picture = imaging.Overlay(imaging.New(size.X, size.Y, color.White), picture, image.Point{}, 1)
		out.Reset()
	}
	// At this quality even noise takes under a byte for each of four million pixels.
	err := imaging.Encode(&out, picture, imaging.JPEG, imaging.JPEGQuality(80))
	return out.Bytes(), err
}
