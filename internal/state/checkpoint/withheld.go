package checkpoint

import "github.com/eep-stream/eep-stream/event"

// WithheldHeader names the header of a checkpoint's record that holds its Withheld.
const WithheldHeader = "eep-withheld-v1"

// EncodeWithheld returns the value of WithheldHeader.
func (c *Checkpoint) EncodeWithheld() []byte {
	var w writer
	w.ranges(c.Withheld)
	return w.bytes
}

// withheldOf returns nothing for a damaged header, which at worst repeats dead letters.
func withheldOf(headers []event.Header) (withheld Ranges) {
	for _, h := range headers {
		if h.Key != WithheldHeader {
			continue
		}
		r := reader{bytes: h.Value}
		listed := r.ranges()
		if r.damaged || len(r.bytes) > 0 {
			return nil
		}
		for _, each := range listed {
			if each.First < 0 || each.Last < each.First || len(withheld) > 0 && each.First-1 <= withheld[len(withheld)-1].Last {
				return nil
			}
			withheld = append(withheld, each)
		}
	}
	return withheld
}
