// The page's own addresses. All that decides what is shown stands in them, so any view can be linked to.

const link = (fields) => `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => (value ?? "") !== ""))}`;

export const addressed = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const linkTo = (session, output) => link({ session, output });

/** The present address with some fields changed. Null takes one out. */
export const linkWith = (changes) => link({ ...addressed(), ...changes });

export const go = (changes) => location.assign(linkWith(changes));
