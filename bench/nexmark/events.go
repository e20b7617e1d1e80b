package main

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

// The model of Nexmark. Each round of events is one person, three auctions and 46 bids.
const (
	roundEvents, roundAuctions = 50, 3
	firstID                    = 1000
	firstCategory, categories  = 10, 5
	// Bids go to the newest auctions and come from the newest people, and from a few that are still to come.
	openAuctions, activePeople, lead = 100, 1000, 10
	// One auction in so many is hot, and likewise one bidder and one seller.
	hotEvery     = 100
	coldChannels = 10_000
	labels       = 10_000
	// The mean lengths of the padding.
	personExtra, auctionExtra, bidExtra = 130, 400, 68
)

var (
	start       = time.Date(2025, 3, 1, 18, 50, 0, 0, time.UTC)
	states      = []string{"AZ", "CA", "ID", "OR", "WA", "WY"}
	cities      = []string{"Tucson", "Fresno", "Oakland", "Nampa", "Salem", "Eugene", "Tacoma", "Spokane", "Casper", "Laramie"}
	givenNames  = []string{"Ada", "Bruno", "Chloe", "Dmitri", "Elif", "Farid", "Greta", "Hiro", "Ines", "Jonas", "Kavya"}
	familyNames = []string{"Alvarez", "Brandt", "Chen", "Duarte", "Eriksen", "Fofana", "Gupta", "Horvat", "Ito"}
	hotChannels = []string{"Apple", "Baidu", "Facebook", "Google"}
)

// generate deals the events to the files in turn, so that each is in order of time and spans all of it.
func generate(folder string, events, files int) error {
	if err := os.MkdirAll(filepath.Join(folder, "events"), 0o755); err != nil {
		return err
	}
	channels := newChannels()
	var group errgroup.Group
	for file := range files {
		group.Go(func() error {
			g := newGenerator(channels)
			path := filepath.Join(folder, "events", fmt.Sprintf("%03d.json", file))
			return writeLines(path, (events-file+files-1)/files, func(dst []byte, i int) []byte { return g.event(dst, i*files+file) })
		})
	}
	group.Go(func() error {
		return writeLines(filepath.Join(folder, "labels.json"), labels, func(dst []byte, i int) []byte {
			return fmt.Appendf(dst, `{"id":%d,"label":"label %[1]d"}`, i)
		})
	})
	return group.Wait()
}

func writeLines(path string, lines int, line func(dst []byte, i int) []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(file, 1<<20)
	for i := 0; i < lines && err == nil; i++ {
		_, err = w.Write(append(line(w.AvailableBuffer(), i), '\n'))
	}
	return errors.Join(err, w.Flush(), file.Close())
}

type channel struct{ name, url string }

// newChannels returns the hot channels and then the cold ones, of which nine in ten have their id in their address.
func newChannels() []channel {
	g := newGenerator(nil)
	channels := make([]channel, len(hotChannels)+coldChannels)
	for i := range channels {
		c := channel{fmt.Sprint("channel-", i), fmt.Sprintf("https://auction.example/%s/%s/%s/item.htm?query=1", g.word(3, 5), g.word(3, 5), g.word(3, 5))}
		if i < len(hotChannels) {
			c.name = hotChannels[i]
		} else if g.IntN(10) > 0 {
			c.url += fmt.Sprint("&channel_id=", g.Int32())
		}
		channels[i] = c
	}
	return channels
}

// generator makes each event from its number alone, so that the number of files changes no result.
type generator struct {
	*rand.Rand
	source   *rand.PCG
	channels []channel
}

func newGenerator(channels []channel) *generator {
	source := rand.NewPCG(0, 0)
	return &generator{rand.New(source), source, channels}
}

// event appends event n. It happens at millisecond n, so no two tie.
func (g *generator) event(dst []byte, n int) []byte {
	g.source.Seed(uint64(n), uint64(n)*0x9e3779b97f4a7c15)
	round, place := n/roundEvents, n%roundEvents
	switch newest := round*roundAuctions + min(place, roundAuctions) - 1; {
	case place == 0:
		return g.person(dst, n, round)
	case place <= roundAuctions:
		return g.auction(dst, n, newest, round)
	default:
		return g.bid(dst, n, newest, round)
	}
}

func (g *generator) person(dst []byte, n, id int) []byte {
	return fmt.Appendf(dst, `{"kind":0,"person":{"id":%d,"name":"%s %s","email":"%s@%s.example","card":"%04d %04d %04d %04d",`+
		`"city":"%s","state":"%s","joined":"%s","extra":"%s"},"auction":null,"bid":null}`,
		firstID+id, g.oneOf(givenNames), g.oneOf(familyNames), g.word(3, 7), g.word(3, 5), g.IntN(1e4), g.IntN(1e4), g.IntN(1e4), g.IntN(1e4),
		g.oneOf(cities), g.oneOf(states), timeOf(n), g.padding(personExtra))
}

func (g *generator) auction(dst []byte, n, id, newestPerson int) []byte {
	const meanLife = openAuctions * roundEvents / roundAuctions
	seller, firstBid := g.choose(newestPerson, activePeople, 0.75, 0), g.price()
	return fmt.Appendf(dst, `{"kind":1,"person":null,"auction":{"id":%d,"item":"%s","description":"%s","first_bid":%d,"reserve":%d,`+
		`"opened":"%s","expires":"%s","seller":%d,"category":%d,"extra":"%s"},"bid":null}`,
		firstID+id, g.word(3, 20), g.word(3, 100), firstBid, firstBid+g.price(),
		timeOf(n), timeOf(n+1+g.IntN(2*meanLife)), seller, firstCategory+g.IntN(categories), g.padding(auctionExtra))
}

func (g *generator) bid(dst []byte, n, newestAuction, newestPerson int) []byte {
	c := g.channels[g.IntN(len(hotChannels))]
	if g.IntN(2) == 0 {
		c = g.channels[len(hotChannels)+g.IntN(coldChannels)]
	}
	return fmt.Appendf(dst, `{"kind":2,"person":null,"auction":null,"bid":{"auction":%d,"bidder":%d,"price":%d,"channel":"%s","url":"%s",`+
		`"placed":"%s","extra":"%s"}}`,
		g.choose(newestAuction, openAuctions, 0.5, 0), g.choose(newestPerson, activePeople, 0.75, 1), g.price(), c.name, c.url,
		timeOf(n), g.padding(bidExtra))
}

// choose returns the id of the hot one of the moment with the given chance, and otherwise any recent one.
func (g *generator) choose(newest, recent int, hotChance float64, hotPlace int) int {
	if g.Float64() < hotChance {
		return firstID + newest/hotEvery*hotEvery + hotPlace
	}
	oldest := max(newest+1-recent, 0)
	return firstID + oldest + g.IntN(newest+1-oldest+lead)
}

// price is in cents, from a dollar to a million, and as likely in each power of ten.
func (g *generator) price() int { return int(math.Round(100 * math.Pow(10, 6*g.Float64()))) }

func (g *generator) oneOf(choices []string) string { return choices[g.IntN(len(choices))] }

func (g *generator) padding(mean int) []byte { return g.word(mean*4/5, mean*6/5) }

func (g *generator) word(least, most int) []byte {
	word, random := make([]byte, least+g.IntN(most-least+1)), uint64(0)
	for i := range word {
		if i%12 == 0 {
			random = g.Uint64()
		}
		word[i], random = 'a'+byte(random%26), random/26
	}
	return word
}

func timeOf(n int) string {
	return start.Add(time.Duration(n) * time.Millisecond).Format("2006-01-02 15:04:05.000")
}
