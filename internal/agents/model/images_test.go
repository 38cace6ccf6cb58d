package model

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/mockmodel"
)

func (r *rig) attachImage(name string, picture image.Image) events.Attachment {
	var data bytes.Buffer
	encoder := png.Encoder{CompressionLevel: png.NoCompression}
	r.want("the error in encoding", encoder.Encode(&data, picture), nil)
	return r.Attach(name, "image/png", data.Bytes())
}

func blank(width, height int) *image.Gray { return image.NewGray(image.Rect(0, 0, width, height)) }

// noise is 4 bytes a pixel that no format compresses.
func noise(side int, seed byte) image.Image {
	picture := image.NewNRGBA(image.Rect(0, 0, side, side))
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(picture.Pix) // It never fails.
	return picture
}

var encodedImage = regexp.MustCompile(`(?:;base64,|"data":")([^"]+)`)

// images describes those of the last request, each like "png 20x10".
func (r *rig) images() (list []string) {
	for _, match := range encodedImage.FindAllSubmatch(r.last().Body, -1) {
		size, format, err := image.DecodeConfig(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(match[1])))
		r.want("the error in decoding", err, nil)
		list = append(list, fmt.Sprintf("%s %dx%d", format, size.Width, size.Height))
	}
	return list
}

// webpPixel is a lossless WebP of one clear pixel: a header, and five codes of one symbol each.
const webpPixel = "RIFF\x14\x00\x00\x00WEBPVP8L\x08\x00\x00\x00\x2f\x00\x00\x00\x10\x88\x88\x08"

func TestImagesAreFittedToTheModel(t *testing.T) {
	r := newRig(t, mockmodel.Anthropic, mockmodel.Claude)
	r.Tools = nil
	var photo, drawing bytes.Buffer
	r.want("the error in encoding", jpeg.Encode(&photo, blank(4000, 200), nil), nil)
	r.want("the error in encoding", gif.Encode(&drawing, blank(8, 4), nil), nil)
	// An Exif segment that says that the camera was turned by a quarter.
	turned := "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08" +
		"\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	r.prompt("look",
		r.attachImage("page.png", blank(90, 9000)),
		r.attachImage("heavy.png", noise(1100, 0)),
		r.Attach("photo.jpg", "image/jpeg", slices.Concat(photo.Bytes()[:2], []byte(turned), photo.Bytes()[2:])),
		r.Attach("drawing.gif", "image/gif", drawing.Bytes()),
		r.Attach("dot.webp", "image/webp", []byte(webpPixel)),
		r.Attach("huge.gif", "image/gif", slices.Concat([]byte("GIF89a\xff\xff\xff\xff"), drawing.Bytes()[10:])),
		r.Attach("broken.jpg", "image/jpeg", photo.Bytes()[:photo.Len()/2]),
	).Complete()
	r.want("images", r.images(), "[png 20x2000 jpeg 1100x1100 jpeg 100x2000 png 8x4 png 1x1]")
	r.has(r.told(), `"page.png" was scaled from 90×9000 to 20×2000`, "broken.jpg", "64 million", "!drawing")
	r.wantRefusals(0)
}

func TestTheWorstImageFitsInBytes(t *testing.T) {
	picture := noise(maxImageSide, 0)
	data, err := encode(picture, false)
	if err != nil || len(data) > maxImageBytes {
		t.Errorf("got %d bytes and %v", len(data), err)
	}
}

func TestOnlyTheNewestImagesAreSent(t *testing.T) {
	r := newRig(t, mockmodel.Anthropic, mockmodel.Claude)
	r.ContextSize = 1_000_000
	r.prompt("first", r.attachImage("large.png", blank(3000, 10))).Complete()
	for i := range 20 {
		r.prompt("more", r.attachImage("small.png", blank(i+1, 1))).Complete()
	}
	r.want("images", len(r.images()), 20)
	r.want("the oldest", r.images()[0], "png 1x1")
	r.has(r.last().Text(), `"large.png" is no longer shown`)
	r.has(r.told(), "newest images")
	r.wantRefusals(0)
}

func TestImagesNeverOutgrowARequest(t *testing.T) {
	r := newRig(t, mockmodel.Anthropic, mockmodel.Claude)
	r.prompt("look", slices.Repeat([]events.Attachment{r.attachImage("noise.png", noise(900, 1))}, 8)...).Complete()
	r.has(r.told(), "newest images")
	r.wantRefusals(0)
}

func TestAModelWithNoVision(t *testing.T) {
	r := newRig(t, mockmodel.Chat, mockmodel.LlamaCpp)
	seeing := map[string]string{"model": "seeing"}
	r.options = seeing
	r.prompt("look", r.attachImage("old.png", blank(1, 1))).Complete()
	r.options = nil
	r.prompt("again").Complete()
	r.prompt("and again").Complete()
	r.wantRefusals(1)
	r.prompt("look here", r.attachImage("new.png", blank(2, 2))).Complete()
	r.has(r.last().Text(), "look here", "old.png", "new.png")
	r.want("notices, waits", []any{r.notices(), r.waits}, "[[request_adapted request_adapted] []]")

	r.options = seeing
	r.prompt("and you?").Complete()
	r.want("images", r.images(), "[png 1x1 png 2x2]")
}

func TestAServerThatTakesOneImage(t *testing.T) {
	r := newRig(t, mockmodel.Chat, mockmodel.Vendor{}.With(func(request mockmodel.Request) *mockmodel.Refusal {
		if len(encodedImage.FindAll(request.Body, -1)) > 1 {
			return &mockmodel.Refusal{Status: 400, Message: "At most 1 image(s) may be provided in one request."}
		}
		return nil
	}))
	r.prompt("look", r.attachImage("old.png", blank(1, 1))).Complete()
	r.prompt("look", r.attachImage("new.png", blank(2, 2))).Complete()
	r.want("images", r.images(), "[png 2x2]")
}
