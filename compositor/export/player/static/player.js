// The player's script. writer.py inlines it into player.html, after the JSON records of the talks and slides.
// Titles and transcripts are untrusted, so they enter the DOM only as text nodes. All times are in seconds.

const LOW_CONFIDENCE_THRESHOLD = 0.5;
// The frame at the end of a clip shows the next slide, so playback stops this much earlier.
const CLIP_MARGIN_SECONDS = 0.02;
// Added to a time so that rounding cannot select the previous frame or second.
const ROUNDING_SECONDS = 0.001;
const EXCERPT_CHARACTERS_BEFORE = 24;
const EXCERPT_CHARACTERS_AFTER = 64;
// The limit on search results from cues that belong to no slide.
const MAX_UNASSIGNED_RESULTS = 50;

const getElement = (id) => document.getElementById(id);
const ui = {
  searchInput: getElement("search"),
  resultCount: getElement("result-count"),
  slideList: getElement("slide-list"),
  slideImage: getElement("slide"),
  noSlideMessage: getElement("no-slide"),
  slideTitle: getElement("title"),
  slideCounter: getElement("slide-counter"),
  previousButton: getElement("previous"),
  nextButton: getElement("next"),
  noClipsMessage: getElement("no-clips-message"),
  clipPanel: getElement("snippet"),
  videoContainer: getElement("screen"),
  video: getElement("video"),
  videoError: getElement("missing"),
  videoErrorMessage: getElement("video-error-message"),
  chooseFileButton: getElement("choose"),
  fileInput: getElement("file"),
  playButton: getElement("play"),
  seekSlider: getElement("seek"),
  timeLabel: getElement("time"),
  speedSelect: getElement("speed"),
  fullscreenButton: getElement("fullscreen"),
  clipList: getElement("clips"),
  transcript: getElement("transcript"),
};

// Data

/** Parse the JSON records that writer.py embedded with the class `recordClass`. */
function readRecords(recordClass) {
  return [...document.querySelectorAll(`script.${recordClass}`)].map((script) => JSON.parse(script.text));
}

/** Convert a talk record to `{name, videoUrl, cues}`. */
function parseTalk({ name, video, cues }) {
  return {
    name,
    videoUrl: video,
    cues: cues.map(([start, end, text]) => ({ start, end, text, normalizedText: normalizeText(text) })),
  };
}

/** Convert a clip record to `{talk, start, end, confidence, cues}`, with the cues that overlap it. */
function parseClip({ source, start, end, confidence }) {
  const talk = talks[source];
  const cues = talk.cues.filter(
    (cue) => cue.end > start + CLIP_MARGIN_SECONDS && cue.start < end - CLIP_MARGIN_SECONDS,
  );
  return { talk, start, end, confidence, cues };
}

/** Convert a slide record to `{label, title, text, normalizedText, imageUrl, clips}`. */
function parseSlide({ label, title, text, imageUrl, clips }) {
  const normalizedText = normalizeText(`${title}\n${text}`);
  return { label, title, text, normalizedText, imageUrl, clips: clips.map(parseClip) };
}

const talks = readRecords("talk-record").map(parseTalk);
const slides = readRecords("slide-record").map(parseSlide);
const assignedCues = new Set(slides.flatMap((slide) => slide.clips.flatMap((clip) => clip.cues)));

const state = {
  slide: null,
  clip: null,
  loadedTalk: null, // The talk whose video is in the video element.
  searchTerms: [], // Normalized.
  entries: [], // The items of the slide list, from `findEntries`.
  entryButtons: [], // One per entry.
  cueButtons: [], // One per cue of the current clip.
};

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Format `seconds` as M:SS, or as H:MM:SS from the first hour on. */
function formatTime(seconds) {
  const totalSeconds = Math.floor(Math.max(0, seconds) + ROUNDING_SECONDS);
  const totalMinutes = Math.floor(totalSeconds / 60);
  const hours = Math.floor(totalMinutes / 60);
  const formatField = (count) => String(count % 60).padStart(2, "0");
  const prefix = hours ? `${hours}:${formatField(totalMinutes)}` : totalMinutes;
  return `${prefix}:${formatField(totalSeconds)}`;
}

// Search. Terms match as substrings, because many writing systems do not separate words with spaces.

/** Remove case, accents, Hebrew and Arabic vowel points, and the distinction of full-width forms. */
function normalizeText(text) {
  return text
    .normalize("NFKD")
    .toUpperCase()
    .toLowerCase()
    .replaceAll("ς", "σ")
    .replace(/[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]/g, "");
}

function countMatchingTerms(normalizedText) {
  return state.searchTerms.filter((term) => normalizedText.includes(term)).length;
}

/** Return the characters of `text`, and for each one whether it is inside a match of a search term. */
function findMatches(text) {
  const characters = [...text];
  const normalizedCharacters = characters.map(normalizeText);
  const normalizedText = normalizedCharacters.join("");
  // Normalization changes lengths, so map each offset in `normalizedText` back to its character.
  const characterIndices = normalizedCharacters.flatMap(({ length }, index) => Array(length).fill(index));
  const isMatch = characters.map(() => false);
  for (const term of state.searchTerms) {
    let offset = normalizedText.indexOf(term);
    while (offset >= 0) {
      isMatch.fill(true, characterIndices[offset], characterIndices[offset + term.length] ?? characters.length);
      offset = normalizedText.indexOf(term, offset + 1);
    }
  }
  return { characters, isMatch };
}

/** Split `text` into strings and `mark` elements for the matches. */
function highlightMatches(text) {
  if (!state.searchTerms.length) return [text];
  const { characters, isMatch } = findMatches(text);
  const nodes = [];
  let runStart = 0;
  for (let runEnd = 1; runEnd <= characters.length; runEnd++) {
    if (isMatch[runEnd] === isMatch[runStart]) continue;
    const run = characters.slice(runStart, runEnd).join("");
    nodes.push(isMatch[runStart] ? createElement("mark", {}, run) : run);
    runStart = runEnd;
  }
  return nodes;
}

/** Return the highlighted text around the first match in `text`, with an ellipsis at each truncated end. */
function createExcerpt(text) {
  const { characters, isMatch } = findMatches(text);
  const matchIndex = Math.max(0, isMatch.indexOf(true));
  const start = Math.max(0, matchIndex - EXCERPT_CHARACTERS_BEFORE);
  const end = matchIndex + EXCERPT_CHARACTERS_AFTER;
  const excerpt = characters.slice(start, end).join("");
  return highlightMatches(`${start > 0 ? "…" : ""}${excerpt}${end < characters.length ? "…" : ""}`);
}

/**
 * Return the entry for `slide`, or null unless its text and cues together contain every search term.
 * The entry points to the best cue if that contains more terms than the slide itself.
 */
function searchSlide(slide) {
  const cueEntries = slide.clips.flatMap((clip) => clip.cues.map((cue) => ({ slide, clip, cue, text: cue.text })));
  const combinedText = [slide.normalizedText, ...cueEntries.map(({ cue }) => cue.normalizedText)].join("\n");
  if (countMatchingTerms(combinedText) < state.searchTerms.length) return null;
  let bestEntry = { slide, text: countMatchingTerms(normalizeText(slide.text)) ? slide.text : "" };
  let bestCount = countMatchingTerms(slide.normalizedText);
  for (const entry of cueEntries) {
    const count = countMatchingTerms(entry.cue.normalizedText);
    if (count > bestCount) {
      bestEntry = entry;
      bestCount = count;
    }
  }
  return bestEntry;
}

/** Return an entry, with a placeholder slide, for each matching cue of `talk` that belongs to no slide. */
function searchUnassignedCues(talk) {
  return talk.cues
    .filter((cue) => !assignedCues.has(cue) && countMatchingTerms(cue.normalizedText) === state.searchTerms.length)
    .map((cue) => {
      const clip = { talk, start: cue.start, end: cue.end, confidence: 1, cues: [cue] };
      return { slide: { title: talk.name, clips: [clip] }, clip, cue, text: cue.text };
    });
}

/** Return the items of the slide list, as `{slide, clip?, cue?, text?}`: all slides, or the search results. */
function findEntries() {
  if (!state.searchTerms.length) return slides.map((slide) => ({ slide }));
  const slideEntries = slides.map(searchSlide).filter(Boolean);
  return [...slideEntries, ...talks.flatMap(searchUnassignedCues).slice(0, MAX_UNASSIGNED_RESULTS)];
}

// Rendering

/** Create a list item with the slide's thumbnail, title and total clip duration, and any search excerpt. */
function createEntryButton(entry) {
  const { label, title, imageUrl, clips } = entry.slide;
  const durationSeconds = clips.reduce((sum, clip) => sum + clip.end - clip.start, 0);
  const caption = createElement(
    "span",
    { className: "caption", title },
    createElement("b", {}, label ?? ""),
    createElement("span", { className: "name", dir: "auto" }, ...highlightMatches(title)),
    createElement("small", {}, clips.length ? formatTime(Math.max(1, durationSeconds)) : "no snippet"),
  );
  const button = createElement(
    "button",
    { className: clips.length ? "" : "no-clips", onclick: () => openEntry(entry) },
    imageUrl ? createElement("img", { src: imageUrl, alt: "", loading: "lazy" }) : "",
    caption,
  );
  if (entry.text) {
    const timePrefix = entry.cue ? `Said at ${formatTime(entry.cue.start)}: ` : "";
    const excerpt = createElement("bdi", {}, ...createExcerpt(entry.text));
    button.append(createElement("span", { className: "excerpt" }, timePrefix, excerpt));
  }
  return button;
}

function createClipButton(clip) {
  const isLowConfidence = clip.confidence < LOW_CONFIDENCE_THRESHOLD;
  const timeRange = `${formatTime(clip.start)}–${formatTime(clip.end)}`;
  return createElement(
    "button",
    {
      className: isLowConfidence ? "low-confidence" : "",
      ariaCurrent: clip === state.clip,
      onclick: () => playClip(clip),
    },
    talks.length > 1 ? createElement("span", { className: "name", dir: "auto" }, clip.talk.name) : "",
    createElement("span", {}, `${timeRange}${isLowConfidence ? " · unsure" : ""}`),
  );
}

function createCueButton({ start, text }) {
  return createElement(
    "button",
    { onclick: () => playClip(state.clip, start) },
    createElement("time", {}, formatTime(start)),
    createElement("span", { dir: "auto" }, ...highlightMatches(text)),
  );
}

/** Rebuild the slide list and the result count for the current search terms. */
function renderSlideList() {
  state.entries = findEntries();
  state.entryButtons = state.entries.map(createEntryButton);
  ui.slideList.replaceChildren(...state.entryButtons);
  const count = state.entries.length;
  ui.resultCount.textContent = state.searchTerms.length ? `${count || "No"} result${count === 1 ? "" : "s"}` : "";
  renderSelection();
}

/** Return the index of the current slide in the slide list, or -1 if the search excludes it. */
function findSelectedIndex() {
  return state.entries.findIndex((entry) => entry.slide === state.slide);
}

/** Highlight the current slide in the list, and enable the previous and next buttons accordingly. */
function renderSelection() {
  const selectedIndex = findSelectedIndex();
  for (const [index, button] of state.entryButtons.entries()) button.ariaCurrent = index === selectedIndex;
  ui.previousButton.disabled = selectedIndex <= 0;
  ui.nextButton.disabled = selectedIndex === state.entries.length - 1;
  state.entryButtons[selectedIndex]?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

/** Rebuild the clip buttons of the current slide and the transcript of the current clip. */
function renderClipPanel() {
  ui.clipList.replaceChildren(...state.slide.clips.map(createClipButton));
  state.cueButtons = state.clip.cues.map(createCueButton);
  if (state.cueButtons.length) {
    ui.transcript.replaceChildren(...state.cueButtons);
  } else {
    const message = state.clip.talk.cues.length ? "Nothing is said in this snippet." : "This talk has no transcript.";
    ui.transcript.replaceChildren(createElement("p", { className: "empty" }, message));
  }
}

/** Move the slider, the time label and the transcript's highlight to `time` in the video. */
function renderPlayhead(time) {
  const { start, end, cues } = state.clip;
  const elapsedSeconds = Math.min(time + CLIP_MARGIN_SECONDS, end) - start;
  ui.seekSlider.value = time;
  ui.timeLabel.textContent = `${formatTime(elapsedSeconds)} / ${formatTime(end - start)}`;
  const activeButton = state.cueButtons[cues.findLastIndex((cue) => cue.start <= time + CLIP_MARGIN_SECONDS)];
  if (!activeButton || activeButton.ariaCurrent === "true") return;
  for (const button of state.cueButtons) button.ariaCurrent = button === activeButton;
  ui.transcript.scrollTop = activeButton.offsetTop - ui.transcript.clientHeight / 3;
}

/** Show `message` over the video and disable the playback controls. An empty `message` reverts that. */
function renderVideoError(message) {
  ui.videoErrorMessage.textContent = message;
  ui.videoError.hidden = !message;
  for (const control of [ui.playButton, ui.seekSlider, ui.speedSelect, ui.fullscreenButton]) {
    control.disabled = Boolean(message);
  }
}

function renderPlayButton() {
  ui.playButton.ariaLabel = ui.video.paused ? "Play" : "Pause";
}

// Playback

/** Show the slide of `entry`, and seek to its matching cue or its first clip. Playback continues if active. */
function openEntry(entry) {
  const wasPlaying = !ui.video.paused;
  const { slide } = entry;
  const slideIndex = slides.indexOf(slide);
  const isPlaceholder = slideIndex < 0;
  const clip = entry.clip ?? slide.clips[0];
  state.slide = slide;
  ui.slideImage.hidden = isPlaceholder;
  ui.noSlideMessage.hidden = !isPlaceholder;
  if (!isPlaceholder) {
    Object.assign(ui.slideImage, { src: slide.imageUrl, alt: slide.text || slide.title });
    location.replace(`#${slideIndex + 1}`);
  }
  ui.slideTitle.textContent = slide.title;
  ui.slideCounter.textContent = isPlaceholder ? "" : `Slide ${slide.label} · ${slideIndex + 1} of ${slides.length}`;
  ui.clipPanel.hidden = !clip;
  ui.noClipsMessage.hidden = Boolean(clip);
  renderSelection();
  if (!clip) {
    state.clip = null;
    ui.video.pause();
  } else if (wasPlaying) {
    playClip(clip, entry.cue?.start);
  } else {
    selectClip(clip, entry.cue?.start);
  }
}

function loadTalk(talk) {
  state.loadedTalk = talk;
  if (talk.videoUrl) ui.video.src = talk.videoUrl;
  else ui.video.removeAttribute("src");
  ui.video.load();
  renderVideoError(talk.videoUrl ? "" : `No video comes with “${talk.name}”.`);
}

/** Make `clip` current, load its talk's video if necessary, and seek to `time`, but not before the clip. */
function selectClip(clip, time = clip.start) {
  const seekTime = Math.max(time, clip.start);
  state.clip = clip;
  if (state.loadedTalk !== clip.talk) loadTalk(clip.talk);
  Object.assign(ui.seekSlider, { min: clip.start, max: clip.end });
  renderClipPanel();
  renderPlayhead(seekTime);
  if (clip.talk.videoUrl) ui.video.currentTime = seekTime + ROUNDING_SECONDS;
}

function playClip(clip, time = clip.start) {
  selectClip(clip, time);
  // The video's error event reports a file that cannot be played.
  if (clip.talk.videoUrl) ui.video.play().catch(() => {});
}

/** Update the playhead. At the end of a clip, play the slide's next clip from the same talk, or pause. */
function updatePlayback() {
  const { video } = ui;
  const { slide, clip } = state;
  if (!clip || !video.readyState || video.seeking) return;
  renderPlayhead(video.currentTime);
  if (video.paused || video.currentTime < clip.end - CLIP_MARGIN_SECONDS * video.playbackRate) return;
  const nextClip = slide.clips[slide.clips.indexOf(clip) + 1];
  if (nextClip?.talk === clip.talk) {
    playClip(nextClip);
  } else {
    video.pause();
    video.currentTime = clip.end - CLIP_MARGIN_SECONDS;
  }
}

/** Pause, or resume the current clip. A clip that has ended restarts. */
function togglePlayback() {
  const { video } = ui;
  const { clip } = state;
  if (!video.paused) {
    video.pause();
  } else if (clip) {
    const hasEnded = video.ended || video.currentTime >= clip.end - 2 * CLIP_MARGIN_SECONDS;
    playClip(clip, hasEnded ? clip.start : video.currentTime);
  }
}

/** Play the current slide's next clip, wrapping around after the last. */
function playNextClip() {
  const { slide, clip } = state;
  if (clip) playClip(slide.clips[(slide.clips.indexOf(clip) + 1) % slide.clips.length]);
}

// Navigation and input

function openEntryAtIndex(index) {
  if (state.entries[index]) openEntry(state.entries[index]);
}

const openPreviousEntry = () => openEntryAtIndex(findSelectedIndex() - 1);
const openNextEntry = () => openEntryAtIndex(findSelectedIndex() + 1);

/** Open the slide whose position, counted from 1, is in the URL fragment, or else the first slide. */
function openSlideFromFragment() {
  const slide = slides[Number(location.hash.slice(1)) - 1] ?? slides[0];
  if (slide && slide !== state.slide) openEntry({ slide });
}

const ACTIONS_BY_KEY = {
  ArrowLeft: openPreviousEntry,
  ArrowUp: openPreviousEntry,
  PageUp: openPreviousEntry,
  ArrowRight: openNextEntry,
  ArrowDown: openNextEntry,
  PageDown: openNextEntry,
  Home: () => openEntryAtIndex(0),
  End: () => openEntryAtIndex(state.entries.length - 1),
  " ": togglePlayback,
  n: playNextClip,
  N: playNextClip,
  "/": () => ui.searchInput.select(),
};

/** Run a keyboard shortcut, unless a modifier is held or the focused control uses that key itself. */
function handleKeyDown(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target === ui.searchInput) {
    if (key === "Enter") openEntryAtIndex(0);
    if (key === "Enter" || key === "Escape") setTimeout(() => target.blur());
    return;
  }
  const controlsUsingKey = [ui.speedSelect, key === " " ? ui.chooseFileButton : ui.seekSlider];
  if (!ACTIONS_BY_KEY[key] || controlsUsingKey.includes(target)) return;
  event.preventDefault();
  // Some browsers would click a focused button when Space is released.
  if (target.matches("button")) target.blur();
  ACTIONS_BY_KEY[key]();
}

function handleSearchInput() {
  state.searchTerms = normalizeText(ui.searchInput.value).split(/\s+/).filter(Boolean);
  renderSlideList();
  if (state.clip) renderClipPanel();
}

/** Use the file that the viewer chose as the video of the current talk. */
function handleFileChange() {
  state.clip.talk.videoUrl = URL.createObjectURL(ui.fileInput.files[0]);
  ui.fileInput.value = "";
  state.loadedTalk = null;
  playClip(state.clip);
}

function handleAnimationFrame() {
  if (!ui.video.paused) updatePlayback();
  requestAnimationFrame(handleAnimationFrame);
}

addEventListener("keydown", handleKeyDown);
addEventListener("hashchange", openSlideFromFragment);
ui.searchInput.oninput = handleSearchInput;
ui.previousButton.onclick = openPreviousEntry;
ui.nextButton.onclick = openNextEntry;
ui.playButton.onclick = togglePlayback;
ui.seekSlider.oninput = () => {
  ui.video.currentTime = Math.min(Number(ui.seekSlider.value), state.clip.end - CLIP_MARGIN_SECONDS);
};
ui.speedSelect.onchange = () => {
  ui.video.defaultPlaybackRate = Number(ui.speedSelect.value);
  ui.video.playbackRate = Number(ui.speedSelect.value);
};
ui.fullscreenButton.onclick = () => ui.videoContainer.requestFullscreen();
ui.chooseFileButton.onclick = () => ui.fileInput.click();
ui.fileInput.onchange = handleFileChange;
ui.video.onclick = togglePlayback;
ui.video.onerror = () => {
  renderVideoError(`The video of “${state.loadedTalk.name}” has moved, or this browser cannot play it.`);
};
for (const type of ["play", "pause", "emptied"]) ui.video.addEventListener(type, renderPlayButton);
// `timeupdate` fires only about four times per second, but unlike animation frames it fires in a hidden tab.
ui.video.ontimeupdate = updatePlayback;
requestAnimationFrame(handleAnimationFrame);

renderSlideList();
openSlideFromFragment();
