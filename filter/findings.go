package filter

// findings is what a survey wants to know of the values at one path. Checks are asked first, then the values
// are seen, then the checks are answered.
type findings struct {
	plural, present bool
	// numbers goes from the least to the greatest.
	numbers interval
	// equal says, by kind, whether each operand was among the values.
	equal [kindFamily]map[string]bool
	texts textSet
}

// findingsSize is what a survey counts for empty findings.
const findingsSize = 8

// ask returns by how much the findings have grown.
func (f *findings) ask(c check) (grown int) {
	switch op := c.op(); {
	case op.testsText():
		return f.texts.add(c)
	case op == opIn || op == opNotIn:
		for i := range c.count() {
			v := c.operand(i)
			if f.equal[v.kind] == nil {
				f.equal[v.kind] = make(map[string]bool)
			}
			if _, asked := f.equal[v.kind][string(v.bytes)]; !asked {
				f.equal[v.kind][string(v.bytes)] = false
				grown += 1 + len(v.bytes)/64
			}
		}
	}
	return grown
}

func (f *findings) see(v value) {
	f.present, f.numbers = true, f.numbers.stretchTo(v)
	if seen, asked := f.equal[v.kind][string(v.bytes)]; asked && !seen {
		f.equal[v.kind][string(v.bytes)] = true
	}
	switch {
	case v.kind != kindString:
	case f.plural:
		f.texts.see(v.bytes)
	default: // only contains is costly here, so the string need not be copied
		f.texts.search(v.bytes)
	}
}

func (f *findings) answer(c check) bool {
	switch op := c.op(); {
	case op == opExists:
		return f.present
	case op.testsText():
		return f.texts.holds(c)
	case op.isBound():
		bounds := c.interval()
		return bounds.low.less(f.numbers.high) && f.numbers.low.less(bounds.high)
	}
	for i := range c.count() {
		if v := c.operand(i); f.equal[v.kind][string(v.bytes)] {
			return c.op() == opIn
		}
	}
	return c.op() == opNotIn
}
