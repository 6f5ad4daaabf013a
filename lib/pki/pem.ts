/**
 * The DER of each PEM block whose label matches. It minds neither the text around blocks nor the layout within them,
 * so Windows line ends, indentation, one long line and written-out `\n` all read the same.
 */
export function pemBlocks(text: string, label: RegExp): Buffer[] {
  return [...text.matchAll(/-----BEGIN ([A-Z\d ]{1,40})-----([^-]*)-----END \1-----/g)]
    .filter(([, name = '']) => label.test(name))
    .map(([, , body = '']) => Buffer.from(body.replace(/\\[nr]/g, ''), 'base64'));
}
