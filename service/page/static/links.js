// The page's own addresses.

export const linkTo = (session, output) => `#${new URLSearchParams({ session, ...(output && { output }) })}`;

export const addressed = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
